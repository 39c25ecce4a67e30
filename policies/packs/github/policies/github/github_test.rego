package policies.github_test

import data.policies.github

test_the_window_follows_its_timezone if {
	window := {"timezone": "Asia/Tokyo", "days": ["Tuesday"], "from_hour": 8, "until_hour": 17}

	github.in_window with input.now as "2027-01-04T23:30:00Z" with data.github.window as window
	not github.in_window with input.now as "2027-01-05T10:00:00Z" with data.github.window as window
}

test_a_full_page_of_reviews_may_hide_an_objection if {
	request := {"action": "github.merge", "facts": {"reviews": numbers.range(1, 100)}}

	denials := github.deny with input as request
	"too_many_reviews" in {denial.rule | some denial in denials}
}
