# METADATA
# title: What may be asked of the gateway's OPA
# description: Verdicts, and nothing else. No caller can read or replace policy or data.
package system.authz

# METADATA
# entrypoint: true
default allow := false

allow if {
	input.method == "POST"
	input.path == ["v1", "data", "interlock", "verdict", "answers"]
}
