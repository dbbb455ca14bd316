/** Tells the public internet from this machine and from private networks. */

import process from "node:process";

/** IANA's special-purpose ranges that are not globally reachable, and Azure's host agent. */
// deno-fmt-ignore
const PRIVATE_V4 = [
  "0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16",
  "172.16.0.0/12", "192.0.0.0/24", "192.0.2.0/24", "192.88.99.0/24",
  "192.168.0.0/16", "198.18.0.0/15", "198.51.100.0/24", "203.0.113.0/24",
  "224.0.0.0/3", "168.63.129.16/32",
];

// deno-fmt-ignore
const PRIVATE_V6 = [
  "::/96", "64:ff9b:1::/48", "100::/63", "2001::/23", "2001:db8::/32",
  "2002::/16", "3fff::/20", "5f00::/16", "fc00::/6",
];

/** NAT64 carries an IPv4 address in its last 32 bits. */
const PRIVATE_NAT64 = PRIVATE_V4.map((range) => {
  const [start, bits] = range.split("/");
  return `64:ff9b::${start}/${96 + Number(bits)}`;
});

/** An IPv6 address loses its brackets. */
export const bareHost = (host: string): string => host.replace(/^\[|\]$/g, "");

/** Whether a host, as a URL spells it, is an IP address. */
export const isAddress = (host: string): boolean => /^\[|^[\d.]+$/.test(host);

const familyOf = (address: string): "ipv4" | "ipv6" =>
  address.includes(":") ? "ipv6" : "ipv4";

/**
 * `::ffff:a.b.c.d` is judged as IPv4.
 *
 * @param ranges Each is an address, or a range such as `10.0.0.0/8`.
 */
export function isInRanges(
  address: string,
  ranges: readonly string[],
): boolean {
  // An import would slow every start, and few skills declare an address.
  const list = new (process.getBuiltinModule("node:net").BlockList)();
  for (const range of ranges) {
    const [start, bits] = range.split("/");
    if (bits) list.addSubnet(start, Number(bits), familyOf(start));
    else list.addAddress(start, familyOf(start));
  }
  return list.check(address, familyOf(address));
}

/**
 * Whether an IP address lies on the public internet. This machine's own do
 * not count, nor its IPv6 subnets, where a home network has global addresses.
 */
export function isPublic(
  address: string,
  interfaces: readonly Pick<Deno.NetworkInterfaceInfo, "address" | "cidr">[],
): boolean {
  const own = interfaces.map(({ address, cidr }) =>
    familyOf(address) === "ipv6" ? cidr : address
  );
  const ranges = [PRIVATE_V4, PRIVATE_V6, PRIVATE_NAT64, own];
  return !isInRanges(address, ranges.flat());
}

/** A URL gives `127.1` and `0x7f000001` their usual spelling. */
export const hostnameOf = (host: string): string =>
  URL.parse(`http://${host}`)?.hostname ?? "";

/** Whether a `host[:port]` is `localhost` or a private address, in any spelling. */
export function isPrivateHost(host: string): boolean {
  const hostname = hostnameOf(host);
  return isAddress(hostname)
    ? !isPublic(bareHost(hostname), [])
    : hostname === "" || /(^|\.)localhost\.?$/.test(hostname);
}
