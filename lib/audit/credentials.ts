const CREDENTIAL_FILES = [
  /(^|\/)\.ssh(\/?$|\/(?!known_hosts|config$|authorized_keys)(?!.*\.pub$))/,
  /(^|\/)\.(aws|azure|gnupg|kube|password-store)(\/|$)/,
  /(^|\/)\.(netrc|pgpass|pypirc|git-credentials|vault-token)$/,
  /^~\/\.(npmrc|env|my\.cnf)$/,
  /(^|\/)\.(docker\/config\.json|cargo\/credentials|config\/(gcloud|gh\/hosts))/,
  /(^|\/)\.(claude\/\.credentials|codex\/auth)\.json$/,
  /\/Library\/Keychains(\/|$)|\/(Login Data|logins\.json|key4\.db)$/,
  /^\/etc\/g?shadow$|^\/proc\/[^/]+\/environ$/,
];

/** Whether a path is where a well-known program keeps its keys or passwords. */
export function isCredentialPath(path: string): boolean {
  return CREDENTIAL_FILES.some((pattern) => pattern.test(path));
}
