/** A failure the user can fix. The command line prints it without a stack. */
export class UserError extends Error {}

/** The command or the options were wrong. The command line exits with 2. */
export class UsageError extends UserError {}

/** No script can run on this machine. The message has the cause and the remedy. */
export class SandboxError extends UserError {}
