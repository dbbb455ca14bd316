/**
 * A value that is a promise only when code had to run for it. This lets the
 * synchronous and the asynchronous API share one call path.
 */
export type Eventually<T> = T | Promise<T>;

export function then<T, U>(
  value: Eventually<T>,
  next: (value: T) => Eventually<U>,
): Eventually<U> {
  return value instanceof Promise ? value.then(next) : next(value);
}

/** `try`/`catch` that covers both a throw and a rejection. */
export function attempt<T>(
  action: () => Eventually<T>,
  recover: (error: unknown) => T,
): Eventually<T> {
  try {
    const value = action();
    return value instanceof Promise ? value.catch(recover) : value;
  } catch (error) {
    return recover(error);
  }
}
