import 'reflect-metadata';
import { Pkcs10CertificateRequest, SubjectAlternativeNameExtension } from '@peculiar/x509';

const EXTENSION_REQUEST = '1.2.840.113549.1.9.14';
const SUBJECT_ALT_NAME = '2.5.29.17';
const ONE_PEM_BLOCK =
  /^\s*-----BEGIN CERTIFICATE REQUEST-----([A-Za-z0-9+/=\s]{1,16384})-----END CERTIFICATE REQUEST-----\s*$/;

export interface ParsedRequest {
  readonly commonNames: string[];
  readonly organizations: string[];
  readonly altNames: { type: string; value: string }[];
}

/** The content of a signed request, or why it has none. What the signer might read differently is refused. */
export async function parseRequest(base64Pem: string): Promise<ParsedRequest | string> {
  try {
    const body = ONE_PEM_BLOCK.exec(Buffer.from(base64Pem, 'base64').toString())?.[1];
    if (!body) return 'the request is not one PEM block';
    const request = new Pkcs10CertificateRequest(Buffer.from(body, 'base64'));
    if (request.getAttributes(EXTENSION_REQUEST).flatMap(({ values }) => values).length > 1)
      return 'the request has several lists of extensions';
    if (!(await request.verify())) return 'the signature does not verify';
    const extensions = request
      .getExtensions(SUBJECT_ALT_NAME)
      .map((each) => new SubjectAlternativeNameExtension(each.rawData));
    return {
      commonNames: request.subjectName.getField('CN'),
      organizations: request.subjectName.getField('O'),
      altNames: extensions.flatMap(({ names }) => names.items.map(({ type, value }) => ({ type, value }))),
    };
  } catch {
    return 'the request does not parse';
  }
}
