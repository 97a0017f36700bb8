// The guard's decision, case by case. Each row is a snapshot, and what has to come of it.
import * as assert from 'uvu/assert';
import { upgradeProgress } from '../../../core/contract/stored/replacement.ts';
import { namesBlocker } from '../../../sync/health/backlog.ts';
import { newProgress, recoverProgress } from '../../../sync/replacement/changes.ts';
import { decide } from '../../../sync/replacement/decide.ts';
import { findRenewals } from '../../../sync/replacement/renewal.ts';
import {
  ago,
  at,
  crashed,
  fresh,
  made,
  NOW,
  old,
  pod,
  ready,
  SETTINGS,
  snapshot,
  unplaced,
  unready,
  waiting,
} from '../../support/guard.ts';
import { suite } from '../../support/suite.ts';

const test = suite("the guard's decision");
const KEEP = 'karpenter.sh/do-not-disrupt';
const [web, db, cni] = [pod('web'), pod('StatefulSet/db'), pod('DaemonSet/cni')];
const broken = (owner, ...changes) => pod(owner, unready(400), waiting('CrashLoopBackOff'), ...changes);
const kept = (value) => ({ metadata: { annotations: { [KEEP]: value } } });
const failed = (reason) => ({ status: { phase: 'Failed', reason, conditions: [], containerStatuses: [] } });
const probing = (minutes) => ({
  spec: { containers: [{ startupProbe: { periodSeconds: 15, failureThreshold: 4 * minutes } }] },
});
const claimed = { spec: { volumes: [{ persistentVolumeClaim: {} }] } };
const many = (length, make) => Array.from({ length }, (_, i) => make(i));
const waveOf = (...names) => names.map((node) => ({ node, pool: 'general' }));
const uninitialized = (seconds) => ({
  launchedAt: at(seconds),
  initializedAt: undefined,
  uninitialized: 'StartupTaintsExist',
});
const joining = (seconds) => ({ launchedAt: at(seconds), initializedAt: undefined });

/** The first node has gone, and its time to settle is over. */
const AFTER = { hasBegun: true, wave: waveOf('gone'), leftAt: ago(70), movedAt: ago(70) };
const after = (nodes, { progress, ...rest } = {}) =>
  snapshot(nodes, { knows: ['web'], progress: { ...AFTER, ...progress }, ...rest });
/** One old node runs `web` well, and a new one has these pods. */
const onNew = (pods, facts, rest) => after([old('a', [web]), fresh('n', pods, facts)], rest);
/** The node `a` has been let go for this long. */
const letGo = (seconds, facts, { progress, ...rest } = {}) =>
  snapshot([old('a', [web], { isReleased: true, ...facts }), old('b', [web])], {
    knows: ['web'],
    progress: { hasBegun: true, wave: waveOf('a'), leftAt: undefined, movedAt: ago(seconds), ...progress },
    ...rest,
  });
const PROVED = { provedPools: ['general'], size: 4 };
/** The node `bad` is from the change that failed. */
const rollback = (pods, facts, { progress, ...rest } = {}) =>
  snapshot(
    [
      old('a', [web], { isDrifted: false }),
      old('bad', pods, { launchedAt: at(3700), initializedAt: at(3600), ...facts }),
    ],
    {
      knows: ['web'],
      budgets: [{ app: 'web' }],
      progress: { priority: 'rollback', startedAt: ago(100), failedSince: ago(7200), ...progress },
      ...rest,
    },
  );

const REGRESSED = { state: 'Regressed', reason: 'WorkloadRegressed', proved: false };
const DOUBT = { state: 'Stalled', reason: 'WorkloadInDoubt', wave: 'gone' };
const WAITS = { state: 'Replacing', wave: 'gone' };
const GOES_ON = { state: 'Replacing', wave: 'a' };

const ROWS = {
  // Which nodes go.
  'the first wave is one node, which stays held until the status has it': [
    snapshot([old('a', [web]), old('b', [web])]),
    {
      state: 'Replacing',
      wave: 'a',
      marks: 'a:held b:held',
      proved: false,
      hasBegun: true,
      message: /Letting 1 node go/,
    },
  ],
  'a node of the wave goes once it is stored and has been read again': [
    letGo(5, { isReleased: false }),
    { marks: 'a:released b:held' },
  ],
  'and not while the status lacks the wave': [
    letGo(5, { isReleased: false }, { isStored: false }),
    { marks: 'a:held b:held' },
  ],
  'nor while the status lacks a workload of it': [
    letGo(5, { isReleased: false, pods: [web, db] }),
    { marks: 'a:held b:held' },
  ],
  'nor on what it ran before it was chosen': [
    letGo(5, { isReleased: false, readAt: at(5) }),
    { marks: 'a:held b:held' },
  ],
  'a node that has been let go stays so': [
    letGo(5, { readAt: at(9) }, { isStored: false }),
    { marks: 'a:released b:held' },
  ],
  'no wave is chosen before every old node is read': [
    snapshot([old('a', [web]), old('b')]),
    { wave: '', message: /pods of b to be read/ },
  ],
  'a held node that has not drifted is waited for': [
    snapshot([old('a', [web], { isDrifted: false })]),
    { state: 'Replacing', wave: '', message: /look at a/, baseline: [] },
  ],
  'after a wave that has settled, twice as many go': [
    after([fresh('n', [web]), ...many(5, (i) => old(`o${i}`, [web]))]),
    { wave: 'o0 o1', size: 2, proved: true, provedPools: ['general'] },
  ],
  'waves stop growing at 64': [
    after([fresh('n', [web]), ...many(80, (i) => old(`o${i}`, [web]))], {
      progress: { wave: waveOf(...many(40, String)) },
    }),
    { size: 64 },
  ],
  'a small wave does not shrink the next': [onNew([web], {}, { progress: PROVED }), { size: 4 }],
  'a wave whose pods went to old nodes shows nothing': [
    after([old('a', [web]), old('b', [web])]),
    { wave: 'a', size: 1, proved: false, provedPools: [] },
  ],
  'nor does a new node with only a DaemonSet': [
    after([old('a', [web, cni]), fresh('n', [cni])]),
    { size: 1, proved: false },
  ],
  "a new node of another pool shows nothing of this one's": [
    onNew([web], { pool: 'other' }),
    { size: 1, provedPools: [] },
  ],
  'unless this one is retiring': [
    onNew([web], { pool: 'other' }, { pools: { general: { isRetiring: true } } }),
    { size: 2 },
  ],
  "a wave keeps to its pool's budget": [
    after([fresh('n', [web]), ...many(5, (i) => old(`o${i}`, [web]))], {
      progress: PROVED,
      pools: { general: { budget: 3 } },
    }),
    { wave: 'o0 o1 o2' },
  ],
  'the first node of another pool goes alone': [
    after([fresh('n', [web]), old('a', [web]), old('g1', [web], { pool: 'gpu' }), old('g2', [web], { pool: 'gpu' })], {
      progress: PROVED,
      pools: { general: {}, gpu: {} },
    }),
    { wave: 'a g1' },
  ],
  'no wave takes an untried workload from two nodes, and such a node goes first': [
    after([fresh('n', [web]), old('a', [web]), old('x', [web, db]), old('y', [db])], { progress: PROVED }),
    { wave: 'x a', proved: false },
  ],
  'a workload with a replica elsewhere is tried before one without': [
    snapshot([old('a', [db]), old('b', [web]), old('c', [web])]),
    { wave: 'b' },
  ],
  'the node that tries the most goes first': [
    snapshot([old('a', [web]), old('b', [web, db]), old('c', [db])]),
    { wave: 'b' },
  ],
  'a node of an unfinished change goes before all': [
    snapshot([old('a', [web]), old('z', [], { launchedAt: at(3700), pods: [pod('Job/x')] })]),
    { wave: 'z' },
  ],
  'Jobs, bare pods and workloads that were failing are not waited for': [
    after([
      fresh('n', [web]),
      old('a', [
        pod('Job/batch'),
        pod('Pod/bare'),
        broken('bad'),
        pod('Workflow/ci', { spec: { restartPolicy: 'Never' } }),
      ]),
    ]),
    { proved: true },
  ],
  'nothing is proved while an old node is unread': [after([fresh('n', [web]), old('a')]), { proved: false }],
  'what is proved stays so when a new workload comes': [
    after([fresh('n', [web]), old('a', [db])], { progress: { proved: true } }),
    { proved: true },
  ],
  'a workload on a blocked node is named, and holds no proof up': [
    after([fresh('n', [web]), old('a', [db])], { budgets: [{ app: 'db' }] }),
    {
      state: 'Blocked',
      proved: true,
      message: /1 old node cannot go. One is a of the fleet's pool general: the PodDisruptionBudget shop\/db/,
    },
  ],
  'the last wave finishes it': [
    after([fresh('n', [web])]),
    { state: 'Finished', proved: true, marks: '', baseline: [], wave: '', provedPools: [], oldNodes: 0 },
  ],
  'a cluster without workloads proves nothing': [snapshot([]), { state: 'Finished', proved: false }],
  'an empty node goes by itself': [snapshot([old('a', [cni])]), { state: 'Replacing', marks: 'a:empty', wave: '' }],
  'but not while a first wave looks for room': [
    snapshot([old('a', [web]), old('e', [cni])]),
    { marks: 'a:held e:held' },
  ],
  'and again once the change is proved': [
    after([fresh('n', [web]), old('a', [web]), old('e', [])]),
    { marks: 'a:held e:empty' },
  ],
  'nor if its tenant keeps it': [snapshot([old('a', [], { keptBy: KEEP })]), { state: 'Blocked', marks: 'a:held' }],
  'nor after a regression': [
    after([fresh('n', [broken('web')]), old('e', [])], { progress: { wave: [] } }),
    { marks: 'n:watched e:held' },
  ],
  'an empty node of a static pool is replaced in a wave': [
    snapshot([old('a', [cni]), old('b', [cni])], { pools: { general: { isStatic: true } } }),
    { wave: 'a', marks: 'a:held b:held' },
  ],

  // Bad changes.
  'a pod that does not get Ready': [
    onNew([broken('web')]),
    {
      ...REGRESSED,
      marks: 'a:held n:watched',
      movedAt: undefined,
      message:
        /ReplicaSet shop\/web \(the pod web-0\) has not been Ready on the new node n \(CrashLoopBackOff\)\. It ran on the old nodes\. Pinned: 1 old node\./,
    },
  ],
  'a DaemonSet': [after([old('a', [cni]), fresh('n', [broken('DaemonSet/cni')])]), REGRESSED],
  'the only replica, on the last node': [
    after([fresh('n', [web, broken('StatefulSet/db')])], {
      knows: ['web', 'StatefulSet/db'],
      progress: { proved: true },
    }),
    REGRESSED,
  ],
  'a workload beyond the 5,000th': [
    after([
      old(
        'a',
        many(5001, (i) => pod(`w${i}`)),
      ),
      fresh('n', [broken('w5000')]),
    ]),
    { ...REGRESSED, isPartial: true },
  ],
  'one node of a wave of 64': [
    after([...many(63, (i) => fresh(`n${i}`, [web])), fresh('z', [broken('web')])]),
    REGRESSED,
  ],
  'a pod that is Ready between its crashes': [onNew([pod('web', made(900), unready(5), crashed(6, 5))]), REGRESSED],
  'pods that the kubelet rejects': [
    onNew(many(2, () => pod('web', made(20), failed('OutOfcpu')))),
    { ...REGRESSED, message: /has failed on the new node n \(OutOfcpu\)/ },
  ],
  'a pod that cannot start, and has no volume to wait for': [
    onNew([broken('web', waiting('ContainerCreating'), { spec: { volumes: [{ projected: {} }] } })]),
    REGRESSED,
  ],
  'a pod with a volume that crashes': [onNew([broken('web', claimed)]), REGRESSED],
  'evidence counts before doubt': [
    after([old('a', [web, db]), fresh('n', [broken('StatefulSet/db', waiting('ErrImagePull')), broken('web')])]),
    REGRESSED,
  ],
  'a regression shows in a closed window too': [onNew([broken('web')], {}, { stop: 'Closed.' }), REGRESSED],
  'and on a node that is held for a further change': [onNew([broken('web')], { isOld: true }), REGRESSED],
  'and on a node that came before any wave': [snapshot([old('a', [web]), fresh('n', [broken('web')])]), REGRESSED],
  'a pod that was only starting before it moved is no excuse': [
    snapshot([old('a', [web]), old('b', [pod('web', made(20), unready(20))]), fresh('n', [broken('web')])]),
    { ...REGRESSED, ailing: [] },
  ],
  'nor is one that fails on a node of an unfinished change': [
    snapshot([old('a', [web]), old('b', [broken('web')], { launchedAt: at(7000) }), fresh('n', [broken('web')])]),
    REGRESSED,
  ],
  'with an empty wave, a pod that is starting': [
    snapshot([old('a', [web]), fresh('n', [pod('web', made(20), unready(20))])]),
    { state: 'Replacing', wave: '' },
  ],
  'a node that never loses its startup taint': [
    onNew([], uninitialized(900)),
    {
      state: 'Regressed',
      reason: 'NodesNotInitializing',
      message: /n of the pool general does not initialize \(StartupTaintsExist\)/,
    },
  ],
  "the same, in place of a pool's last node": [
    after([fresh('n', [], uninitialized(900))]),
    { reason: 'NodesNotInitializing' },
  ],
  'after the loss of the status, a workload that fails is in doubt': [
    after([fresh('n', [broken('lone')])], { progress: { isPartial: true } }),
    { ...DOUBT, message: /no record/ },
  ],
  'unless it fails on old nodes as well': [
    after([old('a', [broken('lone')]), fresh('n', [broken('lone')])], { progress: { isPartial: true } }),
    GOES_ON,
  ],

  // Good changes.
  'a pod that has its time': [
    onNew([pod('web', unready(299))]),
    { ...WAITS, marks: 'a:held n:watched', message: /ReplicaSet shop\/web to be Ready/ },
  ],
  'and not a second more': [onNew([pod('web', unready(300))]), REGRESSED],
  'a pod is judged as of when it was read': [onNew([pod('web', unready(330))], { readAt: at(40) }), WAITS],
  "a pod's time starts when its node is initialized": [
    onNew([pod('web', unready(800))], { initializedAt: at(200) }),
    WAITS,
  ],
  'and when it has got that node': [
    onNew([
      pod('web', { status: { conditions: [{ type: 'PodScheduled', status: 'True', lastTransitionTime: ago(20) }] } }),
    ]),
    WAITS,
  ],
  'a pod that has not been Ready for long enough': [onNew([pod('web', ready(59))]), { ...WAITS, proved: false }],
  'a pod that has': [onNew([pod('web', ready(60))]), { ...GOES_ON, proved: true }],
  'a new node that is held proves nothing yet': [onNew([web], { isOld: true }), { proved: false }],
  'a wave that has only just left': [
    onNew([web], {}, { progress: { leftAt: undefined } }),
    { ...WAITS, leftAt: ago(0), message: /settle/ },
  ],
  'a wave that has left a moment ago': [onNew([web], {}, { progress: { leftAt: ago(59) } }), WAITS],
  'a new node that was read before the wave had left': [
    onNew([web], { readAt: at(80) }),
    { ...WAITS, message: /pods of n to be read/ },
  ],
  'a new node that is unread': [onNew(undefined), WAITS],
  'a later pod of a tried workload holds nothing up': [onNew([web, pod('web', made(10), unready(10))]), GOES_ON],
  'but one that the wave has moved does': [onNew([web, pod('web', made(80), unready(80))]), WAITS],
  'a pod that is pending while its node joins': [
    onNew(undefined, joining(600), { pending: [unplaced('web', 600)] }),
    { ...WAITS, message: /new node n to initialize/ },
  ],
  'a pod that is pending with no new node': [
    after([old('a', [web])], { pending: [unplaced('web', 600)] }),
    { state: 'Stalled', reason: 'NoRoomForPods', message: /web-0\) finds no node/ },
  ],
  'a pod that has only just been evicted': [
    after([old('a', [web])], { pending: [unplaced('web', 80)] }),
    { ...WAITS, message: /to find a node/ },
  ],
  'a pod that a scale-up has just made': [onNew([web], {}, { pending: [unplaced('web', 10)] }), GOES_ON],
  'a pod that was pending before the change, or is of no known workload': [
    onNew([web], {}, { pending: [unplaced('web', 8000), unplaced('other', 600)] }),
    GOES_ON,
  ],
  'a pod that is pending before any node has gone': [
    snapshot([old('a', [web])], { pending: [unplaced('web', 600)] }),
    GOES_ON,
  ],
  'too many pending pods to read': [onNew([web], {}, { pending: undefined }), WAITS],
  'a pod that waits for its volume': [
    onNew([broken('web', waiting('ContainerCreating'), claimed)]),
    { ...DOUBT, message: /waits for a volume/ },
  ],
  'a pod whose image is gone': [onNew([broken('web', waiting('ImagePullBackOff'))]), DOUBT],
  'three restarts while a dependency was late': [onNew([pod('web', made(200), ready(70), crashed(3, 80))]), GOES_ON],
  'a third restart within its time': [onNew([pod('web', made(200), unready(10), crashed(3, 10))]), WAITS],
  'a crash after an hour of work': [onNew([pod('web', made(3600), unready(10), crashed(4, 10, 3000))]), WAITS],
  'a Prometheus within its 60 minutes': [
    onNew([pod('web', unready(3500), probing(60))], {}, { progress: { movedAt: ago(3500) } }),
    WAITS,
  ],
  'and beyond them': [onNew([pod('web', unready(3500), probing(50))]), REGRESSED],
  'a GPU driver within its 21 minutes': [
    onNew([pod('DaemonSet/driver', unready(1200), probing(21))], uninitialized(1300)),
    WAITS,
  ],
  'a node that has its time to initialize': [onNew([], uninitialized(899)), WAITS],
  'an instance that never registers is left to the condition NodesJoining': [onNew(undefined, joining(1000)), WAITS],
  "a node of a tenant's pool that does not initialize": [
    onNew([], uninitialized(900), { pools: { general: { isTenants: true } } }),
    { state: 'Stalled', reason: 'ReplacementOverdue' },
  ],
  'one node that does not initialize, where another has': [
    after([old('a', [web]), fresh('m', [web]), fresh('n', [], uninitialized(900))]),
    { state: 'Stalled' },
  ],
  'or where the old ones never did': [
    after([old('a', [web], { initializedAt: undefined }), fresh('n', [], uninitialized(900))]),
    { state: 'Stalled' },
  ],
  'or in a pool that has no old nodes': [
    onNew([], { ...uninitialized(900), pool: 'gpu' }, { pools: { general: {}, gpu: {} } }),
    { state: 'Stalled' },
  ],
  'a later node that is joining holds nothing up': [
    after([old('a', [web]), fresh('m', [web]), fresh('n', undefined, joining(10))]),
    GOES_ON,
  ],
  'a pod on a node that is being deleted': [onNew([broken('web')], { leavingSince: at(10) }), GOES_ON],
  'a node from before the change': [onNew([broken('web')], { launchedAt: at(9000) }), GOES_ON],
  'a new version of a workload': [
    after([
      old('a', [cni, web]),
      fresh('n', [broken('DaemonSet/cni', { metadata: { labels: { 'controller-revision-hash': '2' } } })]),
    ]),
    GOES_ON,
  ],
  'a workload that is Ready between its crashes on an old node': [
    snapshot([old('a', [pod('web', crashed(9, 30))])]),
    { baseline: [] },
  ],
  'a workload that fails on an old node too': [
    after([old('a', [web]), old('b', [broken('web')]), fresh('n', [broken('web')])]),
    { ...DOUBT, message: /on an old node too/ },
  ],
  'one evicted pod': [onNew([pod('web', made(20), failed('Evicted'))]), WAITS],
  'one evicted pod, later': [onNew([pod('web', made(400), failed('Evicted'))]), { ...DOUBT, message: /only once/ }],
  'evicted pods of a workload that runs there': [
    onNew([web, ...many(3, () => pod('web', failed('Evicted')))]),
    GOES_ON,
  ],
  'a Job that fails': [
    after([old('a', [pod('Job/batch')]), fresh('n', [broken('Job/batch')])], { progress: { isPartial: true } }),
    GOES_ON,
  ],
  'a change that drifts no node': [
    snapshot([old('a', [web], { isDrifted: false }), fresh('n', [], uninitialized(900))]),
    { state: 'Replacing' },
  ],

  // Waits that end.
  'Karpenter has its time to take a node': [letGo(599), { ...GOES_ON, message: /Karpenter to replace a/ }],
  'a node that it does not take is taken back': [
    letGo(600, { event: 'Not all pods would schedule' }),
    {
      state: 'Stalled',
      reason: 'NodeNotTaken',
      wave: '',
      marks: 'a:held b:held',
      passedOver: ['a'],
      message: /not replaced a after.*Not all pods/,
    },
  ],
  'and another is tried': [
    letGo(
      605,
      { isReleased: false },
      { progress: { wave: [], state: 'Stalled', reason: 'NodeNotTaken', passedOver: ['a'] } },
    ),
    { state: 'Stalled', wave: 'b' },
  ],
  'which may go while it is Stalled': [
    letGo(5, {}, { progress: { state: 'Stalled', reason: 'NodeNotTaken' } }),
    { state: 'Stalled', marks: 'a:released b:held' },
  ],
  'until Karpenter takes it': [
    letGo(700, { isTaken: true }, { progress: { state: 'Stalled', reason: 'NodeNotTaken' } }),
    { ...GOES_ON, reason: undefined },
  ],
  'a node that is passed over again goes to the end of the line': [
    letGo(600, {}, { progress: { passedOver: ['a', 'b'] } }),
    { passedOver: ['b', 'a'] },
  ],
  'a node that goes starts the clock again': [
    letGo(600, {}, { progress: { oldNodes: 3 } }),
    { ...GOES_ON, movedAt: ago(0) },
  ],
  'a node that something has come to keep is taken back at once': [
    letGo(5, { keptBy: 'hcp-karpenter.dev/defer' }),
    { wave: '', marks: 'a:held b:held' },
  ],
  'a node that is draining is waited for': [letGo(800, { leavingSince: at(800) }), GOES_ON],
  'but not for ever': [letGo(1000, { leavingSince: at(900) }, { progress: { leftAt: ago(70) } }), { wave: 'b' }],
  'and is then named': [
    after([old('a', [web], { leavingSince: at(900) })]),
    { state: 'Blocked', message: /does not finish draining/ },
  ],
  'a last node that is draining outside a wave': [
    after([old('a', [web], { leavingSince: at(10) })]),
    { state: 'Replacing' },
  ],
  'any other wait has its time': [letGo(1859, { isTaken: true }), GOES_ON],
  'and its end': [
    letGo(1860, { isTaken: true }),
    {
      state: 'Stalled',
      reason: 'ReplacementOverdue',
      marks: 'a:held b:held',
      message: /Waiting since .* for Karpenter to replace a/,
    },
  ],
  "whatever a pod's probe allows": [
    onNew([pod('web', unready(3000), probing(9999))], {}, { progress: { movedAt: ago(9100) } }),
    { reason: 'ReplacementOverdue' },
  ],
  'a static pool at its limit of nodes': [
    snapshot([old('a', [web])], { pools: { general: { lacksSpare: true } } }),
    { state: 'Stalled', reason: 'NoRoomForPods', wave: '', message: /limits.nodes/ },
  ],
  'a full pool with pods pending': [
    snapshot([old('a', [db], { keptBy: KEEP }), old('b', [web])], {
      pools: { general: { isFull: true } },
      pending: [unplaced('batch', 9000)],
    }),
    {
      state: 'Stalled',
      reason: 'NoRoomForPods',
      message: /2 old nodes cannot go. One is b .*ReplicaSet shop\/batch would take/,
    },
  ],
  'a full pool with none': [snapshot([old('a', [web])], { pools: { general: { isFull: true } } }), GOES_ON],
  'or with none that tolerates its taints': [
    snapshot([old('a', [web])], {
      pools: { general: { isFull: true, taints: ['gpu', 'x'] } },
      pending: [unplaced('batch', 9, { tolerations: [{ key: 'x' }] })],
    }),
    GOES_ON,
  ],
  'or with one that tolerates all': [
    snapshot([old('a', [web])], {
      pools: { general: { isFull: true, taints: ['gpu'] } },
      pending: [unplaced('batch', 9, { tolerations: [{}] })],
    }),
    { state: 'Stalled' },
  ],

  // What keeps a node.
  "a pod's do-not-disrupt, a DaemonSet's too": [
    snapshot([old('a', [web, pod('DaemonSet/cni', kept('true'))])], { pools: { general: { isTenants: true } } }),
    { state: 'Blocked', message: /the tenant's pool general: the pod shop\/cni-0 has/ },
  ],
  'another value keeps nothing': [snapshot([old('a', [pod('web', kept('false'))])]), GOES_ON],
  'a duration keeps until it has passed': [
    snapshot([
      old('b', [pod('web', kept('1h'), { status: { startTime: ago(3599) } })]),
      old('c', [pod('web', kept('1h'), { status: { startTime: ago(3600) } })]),
    ]),
    { wave: 'c' },
  ],
  'two budgets for one pod': [
    snapshot([old('a', [web])], { budgets: many(2, () => ({ app: 'web', isSpent: false })) }),
    { state: 'Blocked', message: /two PodDisruptionBudgets/ },
  ],
  'a budget that spares unready pods': [
    snapshot([old('a', [broken('web')])], { budgets: [{ app: 'web', sparesUnready: true }] }),
    GOES_ON,
  ],
  "a pool's budget of 0": [
    snapshot([old('a', [web])], { pools: { general: { budget: 0 } } }),
    { state: 'Blocked', movedAt: undefined, message: /allows no node/ },
  ],
  'a node that never initialized': [
    snapshot([old('a', [web], { initializedAt: undefined })]),
    { state: 'Blocked', stillborn: [], message: /never initialized/ },
  ],
  'with a grace period a blocked node goes, but last': [
    snapshot([old('a', [db], { hasGracePeriod: true }), old('b', [web], { hasGracePeriod: true })], {
      budgets: [{ app: 'db' }],
    }),
    { wave: 'b' },
  ],
  'and then it does go': [snapshot([old('a', [db], { hasGracePeriod: true })], { budgets: [{ app: 'db' }] }), GOES_ON],

  // Holds, windows and freezes.
  'a closed window takes a wave back, and stops the clock': [
    letGo(5000, {}, { stop: 'Closed.' }),
    { state: 'Waiting', message: /^Closed\.$/, marks: 'a:held b:held', movedAt: undefined },
  ],
  'the last wave settles in a closed window': [after([fresh('n', [web])], { stop: 'Closed.' }), { state: 'Finished' }],
  'a hold marks every node': [
    after([old('a', []), fresh('n', [])], { stop: 'Held.', isOnHold: true, progress: { wave: [] } }),
    { marks: 'a:held n:stopped' },
  ],
  'a freeze marks the nodes that are not known to be empty': [
    after([fresh('busy', [web]), fresh('idle', [cni]), fresh('unread')], { isFrozen: true }),
    { marks: 'busy:stopped unread:stopped' },
  ],
  'without the guard all nodes go, and nothing is proved': [
    snapshot([old('a', [web]), old('b', [], { keptBy: KEEP }), fresh('n', [broken('web')])], {
      settings: { ...SETTINGS, guard: false },
    }),
    { state: 'Replacing', proved: undefined, marks: 'a:released b:held', stuck: [], stillborn: [] },
  ],
  'but only in a window': [
    snapshot([old('a', [web])], { settings: { ...SETTINGS, guard: false }, stop: 'Closed.' }),
    { state: 'Waiting', marks: 'a:held', message: /Closed/ },
  ],
  'and then it is finished': [snapshot([], { settings: { ...SETTINGS, guard: false } }), { state: 'Finished' }],

  // Going back.
  'a broken pod that blocks its own eviction is deleted': [
    rollback([broken('web'), web]),
    { stuck: ['bad/web-0'], stillborn: [] },
  ],
  'not one that has just turned unready': [rollback([pod('web', unready(3))]), { stuck: [] }],
  'nor one that no budget blocks': [rollback([broken('web')], {}, { budgets: [] }), { stuck: [] }],
  'nor one that waits for its volume': [
    rollback([broken('web', waiting('ContainerCreating'), claimed)]),
    { stuck: [] },
  ],
  'nor one with do-not-disrupt': [rollback([broken('web', kept('true'))]), { stuck: [] }],
  'nor one on a node that its tenant keeps': [rollback([broken('web')], { keptBy: KEEP }), { stuck: [] }],
  'nor one on a node from before the failed change': [
    rollback([broken('web')], { launchedAt: at(9000) }),
    { stuck: [] },
  ],
  'nor any during a hold': [rollback([broken('web')], {}, { isOnHold: true }), { stuck: [] }],
  'nor any outside a rollback': [rollback([broken('web')], {}, { progress: { priority: 'urgent' } }), { stuck: [] }],
  'a node that never turned Ready is removed': [rollback([], uninitialized(60)), { stillborn: ['bad'] }],
  once: [rollback([], { ...uninitialized(60), leavingSince: at(1) }), { stillborn: [] }],
  'not if it has the present change': [rollback([], { ...uninitialized(60), isDrifted: false }), { stillborn: [] }],
  'after a mend, only when its time is over': [
    rollback([], uninitialized(899), { progress: { priority: undefined } }),
    { stillborn: [] },
  ],
  'and then it is': [rollback([], uninitialized(900), { progress: { priority: undefined } }), { stillborn: ['bad'] }],
  'a node of the failed change goes although its pool is full': [
    rollback([web], {}, { budgets: [], pools: { general: { isFull: true } }, pending: [unplaced('x', 9)] }),
    { wave: 'bad' },
  ],
};

function summarize({ progress, marks, stillborn, stuck }) {
  return {
    ...progress,
    wave: progress.wave.map(({ node }) => node).join(' '),
    marks: [...marks].map((pair) => pair.join(':')).join(' '),
    stillborn,
    stuck: stuck.map(({ node, pod: { name } }) => `${node}/${name}`),
  };
}

for (const [name, [given, { message = /./, ...wanted }]] of Object.entries(ROWS))
  test(name, () => {
    const got = summarize(decide(given));
    assert.equal(Object.fromEntries(Object.keys(wanted).map((key) => [key, got[key]])), wanted, got.message);
    assert.match(got.message, message);
  });

test('a replica that was crashing before it moved is excused on its new node, and a second is not', () => {
  const { progress } = decide(
    snapshot([old('a', [pod('web', unready(20), crashed(1, 20))]), old('b', [web])], { knows: ['web'] }),
  );
  const next = (pods) =>
    decide(snapshot([old('b', [web]), fresh('n', pods)], { progress: { ...progress, ...AFTER } })).progress;
  assert.equal([next([broken('web')]).wave, next([broken('web'), broken('web')]).state], [waveOf('b'), 'Regressed']);
  const mended = decide(snapshot([old('a', [web]), fresh('n', [broken('web')])], { progress })).progress;
  assert.equal([mended.state, mended.ailing], ['Regressed', []]);
});

test('a further change forgets no workload, and only a rollback puts the nodes of a finished change first', () => {
  const first = {
    ...newProgress(ago(900), { fromRelease: '4.18.1' }),
    baseline: ['w'],
    ailing: ['w n'],
    isPartial: true,
    proved: true,
    size: 8,
  };
  const pick = ({ startedAt, failedSince, baseline, ailing, isPartial, fromRelease, proved, size }) => [
    startedAt,
    failedSince,
    baseline,
    ailing,
    isPartial,
    fromRelease,
    proved,
    size,
  ];
  assert.equal(pick(newProgress(ago(0), { fromRelease: '4.18.2' }, first)), [
    ago(900),
    undefined,
    ['w'],
    ['w n'],
    true,
    '4.18.1',
    undefined,
    1,
  ]);
  const back = newProgress(ago(60), { priority: 'rollback', fromRelease: '4.18.2' }, { ...first, state: 'Finished' });
  assert.equal(pick(back), [ago(60), ago(900), [], undefined, undefined, '4.18.2', undefined, 1]);
  const next = newProgress(ago(0), {}, back);
  assert.equal([next.priority, next.failedSince], [undefined, ago(900)]);
});

test('a lost status, and a full baseline of 0.2.0, are known to be partial', () => {
  const begun = newProgress(ago(7200), {});
  const recover = (...nodes) => recoverProgress(begun, [old('a', [web]), ...nodes]);
  assert.equal(
    [recover(), recover(fresh('n', [])).isPartial, recover(old('b', [], { isReleased: true })).wave],
    [begun, true, waveOf('b')],
  );
  const earlier = (length) =>
    upgradeProgress({ ...begun, oldNodes: undefined, proved: true, baseline: many(length, String) });
  assert.equal([earlier(299).isPartial, earlier(300).isPartial, earlier(1).proved], [false, true, undefined]);
});

test('a node is renewed for notBefore, or in the last open time before it would expire in a closed one', () => {
  const HOUR = 3600;
  // NOW is a Monday at noon.
  const claim = (expiresInHours, lifetimeHours = 720, poolHash = '1') => ({
    metadata: { creationTimestamp: ago((lifetimeHours - expiresInHours) * HOUR) },
    since: at((lifetimeHours - expiresInHours) * HOUR),
    lifetimeSeconds: lifetimeHours * HOUR,
    poolHash,
  });
  const freeze = (from, until) => ({
    freezes: [{ from: `2026-01-${from}`, until: `2026-01-${until}`, timeZone: 'UTC' }],
  });
  const window = (...days) => ({ windows: [{ days, start: '11:00', duration: 4 * HOUR, timeZone: 'UTC' }] });
  for (const [settings, given, cause] of [
    [{}, claim(1), undefined],
    [{ notBefore: ago(60) }, claim(700), 'notBefore'],
    [{ notBefore: ago(21 * HOUR) }, claim(700), undefined],
    [{ notBefore: ago(-60) }, claim(700), undefined],
    [freeze('06', '09'), claim(48), 'expiry'],
    [freeze('06', '09'), claim(6), undefined],
    [freeze('06', '09'), claim(120), undefined],
    [freeze('06', '09'), claim(48, 72), undefined],
    [freeze('08', '09'), claim(72), undefined],
    [freeze('05', '09'), claim(48), undefined],
    [freeze('05', '09'), claim(48, 720, 'renew-1'), 'expiry'],
    [window('Mon'), claim(100), 'expiry'],
    [window('Mon', 'Thu'), claim(100), undefined],
    [window('Mon'), { ...claim(100), lifetimeSeconds: undefined }, undefined],
  ])
    assert.is(findRenewals(settings, NOW)(given), cause, JSON.stringify([settings, given]));
});

test('an Event about our own hold, or about a node that is leaving, names no blocker', () => {
  const ofNode = `Disruption is blocked through the "${KEEP}" annotation`;
  const messages = [
    ofNode,
    'Node is deleting or marked for deletion',
    `Pod has "${KEEP}" annotation`,
    'Pdb prevents pod evictions',
  ];
  assert.equal(
    [...messages.map((each) => namesBlocker(each, false)), namesBlocker(ofNode, true)],
    [false, false, true, true, true],
  );
});

test.run();
