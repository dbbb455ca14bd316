/** Work that cannot be done at once. Nothing starts until it is called. */
export type Job<T> = () => Promise<T>;

/** A result, or the job that yields it. A result is never a function. */
export type Answer<T> = T | Job<T>;

export function isJob<T>(answer: Answer<T>): answer is Job<T> {
  return typeof answer === "function";
}

/** The result of an answer, once its job has run. */
export function resultOf<T>(answer: Answer<T>): T | Promise<T> {
  return isJob(answer) ? answer() : answer;
}

/** Changes a result, now or when its job has run. */
export function mapAnswer<T, U>(
  answer: Answer<T>,
  change: (result: T) => Answer<U>,
): Answer<U> {
  return isJob(answer)
    ? async () => resultOf(change(await answer()))
    : change(answer);
}

/** Turns what `work` throws into a result, whether it throws now or in its job. */
export function catchAnswer<T>(
  work: () => Answer<T>,
  recover: (error: unknown) => T,
): Answer<T> {
  try {
    const answer = work();
    return isJob(answer) ? () => Promise.try(answer).catch(recover) : answer;
  } catch (error) {
    return recover(error);
  }
}
