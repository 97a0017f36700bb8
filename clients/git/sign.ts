// Commit signatures in OpenSSH's SSHSIG format, which is what `git verify-commit` checks when gpg.format is ssh.
import { createHash } from 'node:crypto';
import sshpk from 'sshpk';
import { Failure, describeError } from '../../core/base/errors.ts';

function uint32(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}

const strings = (...values: (string | Buffer)[]): Buffer =>
  Buffer.concat(values.flatMap((value) => [uint32(Buffer.byteLength(value)), Buffer.from(value)]));

/** SSH ties an ECDSA key's hash to the size of its curve. */
function chooseHashAlgorithm({ type, size }: sshpk.PrivateKey): 'sha256' | 'sha384' | 'sha512' {
  if (type !== 'ecdsa' || size > 384) return 'sha512';
  return size > 256 ? 'sha384' : 'sha256';
}

export function sshSigner(privateKey: string, passphrase?: string): (payload: string) => string {
  let key: sshpk.PrivateKey;
  try {
    key = sshpk.parsePrivateKey(privateKey, 'auto', { passphrase });
  } catch (error) {
    const locked = error instanceof sshpk.KeyEncryptedError || /passphrase/i.test(describeError(error));
    throw new Failure(
      locked
        ? 'The signing key is encrypted. Put its passphrase in GIT_SIGNING_PASSPHRASE.'
        : 'The signing key is not an SSH private key. Make one with: ssh-keygen -t ed25519',
    );
  }
  const algorithm = chooseHashAlgorithm(key);
  const magic = Buffer.from('SSHSIG');
  const context = strings('git', '', 'sha512');
  return (payload) => {
    const signer = key.createSign(algorithm);
    signer.update(Buffer.concat([magic, context, strings(createHash('sha512').update(payload).digest())]));
    const blob = Buffer.concat([
      magic,
      uint32(1),
      strings(key.toPublic().toBuffer('rfc4253')),
      context,
      strings(signer.sign().toBuffer('ssh')),
    ]);
    return `-----BEGIN SSH SIGNATURE-----\n${blob.toString('base64').replace(/.{70}(?=.)/g, '$&\n')}\n-----END SSH SIGNATURE-----`;
  };
}
