/** Why a script did not run, or a file could not be used. It continues a sentence. */
export class ScriptError extends Error {}
