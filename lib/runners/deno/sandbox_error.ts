/** Why a code skill gave no output. The message follows `Skill "x" failed: `. */
export class SandboxError extends Error {}
