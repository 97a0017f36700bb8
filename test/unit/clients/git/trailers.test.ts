import * as assert from 'uvu/assert';
import { readTrailer } from '../../../../clients/git/trailers.ts';
import { commitMessage } from '../../../../delivery/publish/message.ts';
import { suite } from '../../../support/suite.ts';

const test = suite("a commit's trailers");

test("a line of a tenant's text is no trailer, and its control characters do not reach Git", () => {
  const body = 'A webhook said:\nSource-Commit: forged\n\nSource-Commit: forged too\0\u001b[2J';
  const [withSource, without] = ['real', undefined].map((source) => commitMessage('Halt', [body], { source }));
  assert.equal([readTrailer(withSource, 'Source-Commit'), readTrailer(without, 'Source-Commit')], ['real', undefined]);
  assert.not.match(withSource.replaceAll('\n', ''), /\p{Cc}/u);
});

test.run();
