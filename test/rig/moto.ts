import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { freePort, scratch, start } from './process.ts';

export const AMIS = { amd64: 'ami-0a000000000000001', next: 'ami-0a000000000000002', arm64: 'ami-0b000000000000001' };

/** Gives moto's address. */
export async function startMoto() {
  const [dir, port] = [scratch('moto'), await freePort()];
  const images = Object.entries(AMIS).map(([name, id]) => ({
    ami_id: id,
    name,
    architecture: name === 'arm64' ? name : 'x86_64',
    state: 'available',
    root_device_type: 'ebs',
    root_device_name: '/dev/xvda',
    public: true,
    owner_id: '531415883065',
  }));
  writeFileSync(join(dir, 'amis.json'), JSON.stringify(images));
  const url = `http://127.0.0.1:${port}`;
  const options = { log: join(dir, 'log'), env: { MOTO_AMIS_PATH: join(dir, 'amis.json') } };
  // The first EC2 call loads the service, which takes seconds.
  const authorization = 'AWS4-HMAC-SHA256 Credential=test/20260101/us-east-1/ec2/aws4_request';
  const body = new URLSearchParams({ Action: 'DescribeImages', Version: '2016-11-15' });
  await start('moto_server', ['-H', '127.0.0.1', '-p', String(port)], options).serves(
    async () => (await fetch(url, { method: 'POST', body, headers: { authorization } })).ok,
  );
  return url;
}
