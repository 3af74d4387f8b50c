// Node cannot issue certificates, and a key does not belong in the repository, so this writes the few DER fields needed.

import { generateKeyPairSync, sign, X509Certificate } from "node:crypto";

function der(tag: number, ...parts: (Buffer | string)[]) {
  const body = Buffer.concat(parts.map((part) => Buffer.from(part)));
  const { length } = body;
  const size = length < 128 ? [length] : length < 256 ? [0x81, length] : [0x82, length >> 8, length & 255];
  return Buffer.concat([Buffer.from([tag, ...size]), body]);
}

const sequence = (...parts: Buffer[]) => der(0x30, ...parts);
const oid = (hex: string) => der(6, Buffer.from(hex, "hex"));
const integer = (value: number) => der(2, Buffer.from([value]));

/** A self-signed certificate for this host and for 127.0.0.1. */
export function selfSigned(host: string) {
  const { publicKey, privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const ecdsaWithSha256 = sequence(oid("2a8648ce3d040302"));
  const name = sequence(der(0x31, sequence(oid("550403"), der(0x0c, host))));
  const validity = sequence(der(0x17, "200101000000Z"), der(0x17, "491231000000Z"));
  const altNames = sequence(oid("551d11"), der(4, sequence(der(0x82, host), der(0x87, Buffer.from([127, 0, 0, 1])))));
  const key = publicKey.export({ type: "spki", format: "der" });
  const fields = [der(0xa0, integer(2)), integer(1), ecdsaWithSha256, name, validity, name, key];
  const signed = sequence(...fields, der(0xa3, sequence(altNames)));
  const whole = sequence(signed, ecdsaWithSha256, der(3, "\0", sign("sha256", signed, privateKey)));
  return { cert: new X509Certificate(whole).toString(), key: privateKey.export({ type: "pkcs8", format: "pem" }) };
}
