import { infoOf } from "../util/paths.ts";
import { shellWord } from "../util/text.ts";

const INSTALLERS: readonly (readonly [RegExp, string])[] = [
  [/fedora|rhel/, "dnf install"],
  [/suse/, "zypper install"],
  [/arch/, "pacman -S"],
  [/alpine/, "apk add"],
  [/darwin/, "brew install"],
];

/** The programs that come in a package of another name. The names are Debian's. */
const PACKAGES: readonly (readonly [RegExp, string])[] = [
  [/^bwrap$/, "bubblewrap"],
  [/^(nsenter|prlimit)$/, "util-linux"],
  [/^soffice$/, "libreoffice"],
  [/^pdf(to\w+|info|images|fonts|unite|separate)$/, "poppler-utils"],
  [/^(convert|magick|mogrify|identify)$/, "imagemagick"],
  [/^tesseract$/, "tesseract-ocr"],
  [/^ffprobe$/, "ffmpeg"],
  [/^node$/, "nodejs"],
  [/^npx$/, "npm"],
  [/^python$/, "python-is-python3"],
  [/^java$/, "default-jre"],
  [/^dot$/, "graphviz"],
  [/^gs$/, "ghostscript"],
  [/^rg$/, "ripgrep"],
  [/^(cc|c\+\+|make|(\w+-linux-gnu-)?g(cc|\+\+))$/, "build-essential"],
  [/^Python\.h$/, "python3-dev"],
  [/^rustc$/, "cargo"],
];

/** Well-known programs that come in a package of their own name. */
const OWN_PACKAGE =
  /^(bash|bc|cargo|chromium|cmake|curl|ffmpeg|file|gfortran|gh|git|gnuplot|inkscape|jq|libreoffice|npm|openssl|pandoc|perl|php|pkg-config|python3|qpdf|rsync|ruby|sox|sqlite3|tmux|tree|unzip|weasyprint|wget|wkhtmltopdf|zip|zsh)$/;

/** Whether `installCommand` knows the package that has a program. */
export function isKnownProgram(name: string): boolean {
  return OWN_PACKAGE.test(name) ||
    PACKAGES.some(([program]) => program.test(name));
}

/** The names that a system goes by, from the text of its `/etc/os-release`. */
export function systemNames(
  release = infoOf("/etc/os-release")
    ? Deno.readTextFileSync("/etc/os-release")
    : "",
): string {
  return release.match(/^ID(_LIKE)?=.*/gm)?.join() ?? Deno.build.os;
}

/** The command that installs some programs from a system's own packages. */
export function installCommand(
  programs: readonly string[],
  system = systemNames(),
): string {
  const install = INSTALLERS.find(([id]) => id.test(system))?.[1] ??
    "apt-get install";
  const packages = programs.map((name) =>
    PACKAGES.find(([program]) => program.test(name))?.[1] ?? name
  );
  const sudo = system.includes("darwin") ? "" : "sudo ";
  return sudo + [install, ...new Set(packages.map(shellWord))].join(" ");
}
