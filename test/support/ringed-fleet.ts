// A running fleet with rings, for the tests and the demo of rollouts.
import { randomBytes } from 'node:crypto';
import * as assert from 'uvu/assert';
import { ref } from '../rig/api.ts';
import { bootstrapArgoCd } from '../rig/argocd.ts';
import { serveGit } from '../rig/git-server.ts';
import { start, until } from '../rig/process.ts';
import { anotherServer, clusters } from '../rig/servers.ts';
import { instanceState, karpenterTags, launchInstance } from './aws.ts';
import { defer } from './cleanup.ts';
import { BAD_RELEASE, Cloud, issueBootDataForPools } from './cloud.ts';
import { Disruption } from './disruption.ts';
import { startEngine } from './engine.ts';
import { BIN, fleet, fleetDir, merged, nodePool, objectsIn, release, titles } from './fleet.ts';
import { git, Repo } from './git.ts';
import { Hosted } from './hosted.ts';
import { Karpenter } from './karpenter.ts';
import { render } from './render.ts';

export const GOOD_RELEASE = release('4.18.1');

export class RingedFleet {
  settings = {};
  documents = [nodePool('general')];
  rollout = { rings: [{ name: 'canary', match: { labels: { ring: 'canary' } } }], timeoutSeconds: 60, soakSeconds: 0 };

  /** One cluster for each of `rings`, each with a guest of its own, an agent and a node. With `apps`, each runs those on real Nodes. */
  static async start(rings, { argoCd, repo, apps, settings = {}, rollout } = {}) {
    const self = new RingedFleet();
    const { management, guest } = clusters();
    const guests = await Promise.all(rings.map((_, i) => (i ? anotherServer('guest') : guest)));
    const prefix = `r${randomBytes(2).toString('hex')}`;
    Object.assign(self, { management, apps, settings, rollout: rollout ?? self.rollout });
    self.clusters = rings.map(
      (ring, i) =>
        new Hosted({
          name: `${prefix}-${i + 1}`,
          servers: { management, guest: guests[i] },
          cluster: { metadata: { labels: { ring } } },
        }),
    );
    self.members = self.clusters;
    await Promise.all(self.clusters.flatMap((each) => [each.emptyGuest(), each.createControlPlane()]));
    self.repo = repo ?? (argoCd ? new Repo((await (await serveGit()).repository()).url, 'any') : await Repo.local());
    self.gitops = { repoURL: self.repo.url, argocd: {} };
    self.kubeconfig = await readerKubeconfig(management, render(...self.fleet()));
    await self.repo.publish(self.fleet());
    if (argoCd) await bootstrapArgoCd(management, render(...self.fleet()), { url: self.repo.url, password: 'any' });
    else self.engine = startEngine(self.repo, management);
    await Promise.all(self.clusters.map((each) => self.#bringUp(each)));
    return self;
  }

  async #bringUp(cluster) {
    issueBootDataForPools(cluster);
    await Promise.all([
      cluster.writeKubeconfig(),
      this.management.exists(cluster.here('Deployment', 'hcp-karpenter-operator')),
      this.management.exists(cluster.here('ServiceAccount', 'hcp-karpenter-operator')),
    ]);
    await cluster.startAgent();
    await cluster.ready();
    cluster.karpenter = await Karpenter.start(cluster);
    cluster.cloud = new Cloud(cluster);
    if (this.apps) cluster.disruption = await Disruption.start(cluster, this.apps);
    else await this.#addBareNode(cluster);
    await cluster.ready();
  }

  /** A node without pods, which goes as soon as it has drifted, as Karpenter deletes any empty one. */
  async #addBareNode({ karpenter, guest, infraID }) {
    await karpenter.launch(await launchInstance(karpenterTags(infraID)));
    const removeIfDrifted = (type, claim) =>
      type !== 'DELETED' &&
      claim.status?.conditions?.some((each) => each.type === 'Drifted') &&
      guest.remove(claim).catch(() => {});
    defer(await guest.watch(ref('NodeClaim'), removeIfDrifted));
  }

  fleet() {
    return [
      fleet(this.settings, { gitops: this.gitops, rollout: this.rollout }),
      ...this.members.map(({ source }) => source),
      ...this.documents,
    ];
  }

  /** Starts `rollout --json`, as a user who has only the bootstrap's ClusterRole. */
  async begin(...flags) {
    const args = [BIN, 'rollout', fleetDir(...this.fleet()), '--kubeconfig', this.kubeconfig, '--json', ...flags];
    const job = start(process.execPath, args, { env: this.repo.env });
    defer(() => job.stop());
    return Object.assign(job, {
      result: () =>
        job.ended.then(({ code, stdout, stderr }) => ({ code, log: stderr, ...JSON.parse(stdout || '{}') })),
    });
  }

  run = async (...flags) => (await this.begin(...flags)).result();

  /** The same in runs of a few seconds each, as a schedule would start them. */
  async runInSteps() {
    for (let log = ''; ;) {
      const result = await this.run('--max-seconds', '3');
      log += result.log;
      if (result.outcome !== 'waiting') return { ...result, log };
    }
  }

  /** The same, while `rollout` and the agents are killed at random and started again. */
  async runUnderKills(random) {
    for (let kills = 0; ; kills++) {
      const job = await this.begin();
      const killAt = Date.now() + 1000 + random() * 5000;
      await until('a kill, or the end', () => job.code !== undefined || Date.now() > killAt);
      if (job.code !== undefined || kills >= 12) return { ...(await job.result()), kills };
      const victim = this.clusters[random() < 0.6 ? 0 : Math.floor(random() * this.clusters.length)];
      await Promise.all([job.stop(), victim.agent.stop()]);
      await victim.startAgent();
    }
  }

  launches = () => this.clusters.flatMap(({ cloud }) => cloud.launches);

  /** The subjects of the branch's commits, oldest first. */
  subjects = async () => (await git(await this.repo.clone(), 'log', '--reverse', '--format=%s')).split('\n');

  /** Waits until no cluster has anything of a probe, and checks that its instances are gone. */
  async isClean() {
    for (const cluster of this.clusters) {
      await until(`${cluster.id} to have nothing of a probe`, async () => {
        const lists = await Promise.all([
          ...['NodeClaim', 'EC2NodeClass', 'Node'].map((kind) => cluster.guest.list(ref(kind))),
          ...[
            cluster.here('ConfigMap'),
            ref('ConfigMap', 'clusters/'),
            ref('NodePool', 'clusters/', cluster.controlPlane.apiVersion),
          ].map((each) => this.management.list(each)),
        ]);
        const left = lists
          .flat()
          .filter(
            ({ kind, metadata }) =>
              kind === 'Node' || new RegExp(`^(hcp|${cluster.name})-karpenter-probe`).test(metadata.name),
          );
        if (left.length) throw new Error(titles(left).join());
        return !(await cluster.status()).probe;
      });
    }
    for (const { id } of this.launches()) assert.is(await instanceState(id), 'terminated');
  }
}

export async function readerKubeconfig(management, tree) {
  const apiGroup = 'rbac.authorization.k8s.io';
  await management.apply(objectsIn(tree, '/rbac/').one('ClusterRole', 'hcp-karpenter-reader'));
  await management.apply(ref('ServiceAccount', 'default/ci'));
  await management.apply({
    ...ref('ClusterRoleBinding', 'ci'),
    roleRef: { apiGroup, kind: 'ClusterRole', name: 'hcp-karpenter-reader' },
    subjects: [{ kind: 'ServiceAccount', namespace: 'default', name: 'ci' }],
  });
  const token = await management.token('default/ci');
  await until('the binding', () => management.withToken(token).list(ref('HostedCluster')));
  return management.kubeconfig({ token });
}

/** A bad release and then a good one, through three clusters in two rings. `say` gets a line for each step, once it is checked. */
export async function releaseTwice(say, random) {
  const fleet = await RingedFleet.start(['canary', 'stable', 'stable'], { argoCd: true });
  const run = () => (random ? fleet.runUnderKills(random) : fleet.runInSteps());
  const drifted = () => fleet.clusters.map(({ karpenter }) => karpenter.everDrifted.size);
  const before = await fleet.repo.tree();
  say('Three clusters in two rings are Ready, each with one node, and Argo CD follows the branch.');

  fleet.settings = { nodes: { release: BAD_RELEASE } };
  fleet.rollout.timeoutSeconds = 30;
  const bad = await run();
  assert.equal([bad.code, bad.outcome], [1, 'halted'], bad.log + bad.message);
  assert.match(bad.message, /stopped at the step ClientCertificate/);
  say(`A release whose nodes never join is rolled out.\n${bad.log}${bad.message}`);
  await fleet.isClean();
  assert.equal([fleet.launches().length, drifted(), await fleet.repo.tree()], [1, [0, 0, 0], before]);
  say(
    "It launched one instance in the whole fleet. That one is terminated, no node drifted, and every cluster's files are as they were.",
  );

  fleet.settings = { nodes: { release: GOOD_RELEASE } };
  fleet.rollout = merged(fleet.rollout, { timeoutSeconds: 120, soakSeconds: 3 });
  const good = await run();
  assert.equal([good.code, good.outcome], [0, 'completed'], good.log + good.message);
  say(`A good release is rolled out.\n${good.log}${good.message}`);
  await fleet.isClean();
  await until('the nodes to drift', () => drifted().every(Boolean));
  assert.equal([fleet.launches().length, await fleet.repo.tree()], [2, render(...fleet.fleet())]);
  say('After one more probe it has reached both rings, and Karpenter replaces their nodes.');
  return { kills: bad.kills + good.kills, subjects: await fleet.subjects() };
}
