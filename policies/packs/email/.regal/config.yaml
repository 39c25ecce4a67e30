# Regal sees only Rego, and data.email comes from policies/email/settings.yaml.
rules:
  imports:
    unresolved-import:
      except-imports: [data.email]
    unresolved-reference:
      except-paths: [data.email.**]
