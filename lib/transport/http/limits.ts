/** The bounds on HTTP clients. docs/reference.md has those that users meet. */
export const HTTP_LIMITS = {
  connections: 4096,
  /** Requests that wait on one connection behind the one being answered. */
  pipelined: 16,
  subscriptions: 1024,
  /** A token grows with its groups: 400 of Entra's take 21 KB. */
  headerBytes: 64 * 1024,
  /** For a request's headers to arrive, and for a new connection's first byte. */
  headersMs: 10_000,
  /** For a whole request to arrive, or for a transfer of a file to move on. */
  requestMs: 60_000,
  /** Above the minute for which load balancers commonly reuse a connection. */
  idleMs: 65_000,
  /** For a client to take any more of a reply. node:http may allow twice this. */
  stalledMs: 10_000,
  /** Bodies and unsent replies past which a caller's next request waits. */
  callerBytes: 16_000_000,
  /** The same for all callers together. */
  totalBytes: 48_000_000,
  /** Past this, the connection that holds the most is ended. */
  ceilingBytes: 150_000_000,
  signedUrlMs: 15 * 60_000,
  /** For a request to wait for room among those bytes. */
  waitMs: 10_000,
  /** How long a drain may take, beyond the time-out of one call. */
  drainMarginMs: 5000,
};

export type HttpLimits = typeof HTTP_LIMITS;
