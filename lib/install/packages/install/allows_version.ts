/** Whether a release such as `3.11.2` meets PEP 440 specifiers such as `>=3.9, !=3.10.*`. */
export function allowsVersion(specifiers: string, version: string): boolean {
  const own = version.split(".").map((part) => parseInt(part));
  return specifiers.split(",").filter((one) => one.trim()).every((one) => {
    const [, operator, release, star] =
      /^\s*(~=|[<>]=?|[=!]=)\s*(\d+(?:\.\d+)*)(\.\*)?/.exec(one) ?? [];
    if (!release) return false;
    const wanted = release.split(".").map(Number);
    const compare = (length: number): number =>
      own.slice(0, length).map((part, index) => part - (wanted[index] ?? 0))
        .find(Boolean) ?? 0;
    const order = compare(star ? wanted.length : own.length);
    switch (operator) {
      case "~=":
        return order >= 0 && compare(wanted.length - 1) === 0;
      case "!=":
        return order !== 0;
      default:
        return operator.includes(order < 0 ? "<" : order > 0 ? ">" : "=");
    }
  });
}
