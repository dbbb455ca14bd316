import type { Settings } from "../../policy/config/settings.ts";
import { shellWord } from "../../util/text.ts";

/** The command that prepares some skills, or all, as these settings serve them. It works from any folder. */
export function prepareCommand(
  { given }: Pick<Settings, "given">,
  ...skills: string[]
): string {
  const { folders, config, commonPackages, packages = [] } = given;
  return [
    ...["effector-serve", "prepare", ...folders, ...skills],
    ...config ? [`--config=${config}`] : [],
    ...commonPackages ? ["--common-packages"] : [],
    ...packages.map((one) => `--packages=${one}`),
  ].map(shellWord).join(" ");
}

/** The same for a client's eyes. A remote one is not told where the server keeps its files. */
export function prepareAdvice(
  { settings, remote }: {
    readonly settings: Settings;
    readonly remote?: boolean;
  },
  ...skills: string[]
): string {
  const { given } = settings;
  const hidden = {
    ...given,
    folders: given.folders.map(() => "DIR"),
    config: given.config && "FILE",
  };
  return `run \`${
    prepareCommand({ given: remote ? hidden : given }, ...skills)
  }\``;
}
