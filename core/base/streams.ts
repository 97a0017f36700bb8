import type { Writable } from 'node:stream';

const PIECE_BYTES = 65_536;

/** Writes all of the bytes and ends the stream. It reports each piece, so that a slow upload is not taken for silence. */
export function writeInPieces(stream: Writable, bytes: Buffer, onPiece: () => void): void {
  if (stream.destroyed) return;
  onPiece();
  if (bytes.length)
    stream.write(bytes.subarray(0, PIECE_BYTES), () => writeInPieces(stream, bytes.subarray(PIECE_BYTES), onPiece));
  else stream.end();
}
