# Regal sees only Rego, and data.github comes from policies/github/settings.yaml.
rules:
  imports:
    unresolved-import:
      except-imports: [data.github]
    unresolved-reference:
      except-paths: [data.github.**]
