const RULES = [
  { message: "Conflict marker", severity: "high", pattern: /^([<>])\1{6} / },
  {
    message: "Debugger call",
    severity: "medium",
    pattern: /^\s*(debugger\b|breakpoint\(\))/,
  },
  { message: "Trailing space", severity: "low", pattern: /[ \t]$/ },
];

export function execute(
  { files }: { files: { path: string; hunks?: string }[] },
): Record<string, unknown> {
  const issues = [];
  for (const { path: file, hunks = "" } of files) {
    let line = 1;
    for (const text of hunks.split("\n")) {
      const start = /^@@ \S+ \+(\d+)/.exec(text)?.[1];
      for (const { pattern, ...rule } of text.startsWith("+") ? RULES : []) {
        if (pattern.test(text.slice(1))) issues.push({ ...rule, file, line });
      }
      if (start) line = Number(start);
      else if (!/^[-\\]/.test(text)) line++;
    }
  }
  const errors = issues.filter(({ severity }) => severity === "high");
  const broken = new Set(issues.map(({ message }) => message));
  return {
    issues,
    total: issues.length,
    errorCount: errors.length,
    warningCount: issues.length - errors.length,
    passedChecks: RULES.length - broken.size,
  };
}
