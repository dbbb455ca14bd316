/** A transport that has started. */
export interface Serving {
  /** Where it listens, for HTTP. */
  readonly url?: string;
  /**
   * Resolves when it has ended, by itself or through `stop`. The value is false
   * if a request had to be cut off.
   */
  readonly finished: Promise<boolean>;
  /** Takes no more requests. Those in progress are answered first. */
  stop(): void;
}
