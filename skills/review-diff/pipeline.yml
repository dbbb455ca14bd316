steps:
  - { id: diff, skill: parse-diff }
  - parallel:
      - { id: secrets, skill: scan-secrets }
      - { id: style, skill: lint-diff }
      - id: lines
        skill: review-diff
        script: scripts/count_lines.py
        stdin: ${diff}
  - skill: format-report
    params:
      severity: "${size(secrets.findings) > 0 ? secrets.severity : style.total > 0 ? 'low' : 'info'}"
      summary: ${lines.added} added and ${lines.removed} removed. ${secrets.summary}
      findings: >-
        ${secrets.findings + style.issues.map(issue, {
          "message": issue.message,
          "severity": issue.severity,
          "location": {"path": issue.file, "line": issue.line}
        })}
