// One node's life on the real servers. A test runs it, and so does the demo.
import * as assert from 'uvu/assert';
import { ref } from '../rig/api.ts';
import { AMIS } from '../rig/moto.ts';
import { until } from '../rig/process.ts';
import { instanceState, karpenterTags, launchInstance } from './aws.ts';
import { objectsIn } from './fleet.ts';
import { synced } from './hosted.ts';
import { Karpenter } from './karpenter.ts';
import { joinNode } from './kubelet.ts';

const tokenOf = ({ spec }) => `${/Bearer (.{8})/.exec(spec.userData)[1]}…`;

/** `say` gets a line for each step, once that step has been checked. */
export async function liveOneLife(say) {
  const cluster = await synced({ kubectl: true });
  const { management, guest } = cluster;
  say(
    `Rendered ${cluster.id}, and applied its ${objectsIn(cluster.tree, '/management/').length} objects and the guest bundle to the management cluster.`,
  );
  await cluster.startAgent();
  await cluster.ready();
  const first = await cluster.follows();
  say(
    `The agent is ready. The guest's EC2NodeClass has ${first.spec.amiSelectorTerms[0].id} and the token ${tokenOf(first)}`,
  );

  const karpenter = await Karpenter.start(cluster);
  const instance = await launchInstance(karpenterTags(cluster.infraID));
  const claim = await karpenter.launch(instance);
  say(`The NodeClaim ${claim.metadata.name} got the instance ${instance.id}.`);
  await joinNode(guest, { ...instance, claim }, (type) =>
    say(`The agent approved the ${type} certificate of ${instance.name}.`),
  );

  for (let i = 0; i < 3; i++) {
    await cluster.rotate();
    const nodeClass = await cluster.follows();
    await karpenter.restamped();
    assert.equal([...karpenter.everDrifted], []);
    say(
      `The userData Secret rotated. The class now has the token ${tokenOf(nodeClass)}, and the node has not drifted.`,
    );
  }

  await cluster.release(AMIS.next, '4.18.4');
  await until('the claim to drift', async () => (await karpenter.drifted()).length);
  say(
    `A new release came. The class has ${(await cluster.follows()).spec.amiSelectorTerms[0].id}, and the node has drifted, as it should.`,
  );

  await management.remove(cluster.controlPlane);
  await management.gone(cluster.controlPlane);
  assert.is(await instanceState(instance.id), 'terminated');
  for (const kind of ['NodePool', 'NodeClaim', 'EC2NodeClass', 'Node'])
    assert.equal(await guest.list(ref(kind)), [], kind);
  await cluster.condition('TeardownHealthy', 'TeardownComplete');
  say(`The cluster was deleted. ${instance.id} is terminated, the guest is empty, and the finalizer is released.`);
}
