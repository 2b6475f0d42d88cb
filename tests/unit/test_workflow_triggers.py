"""Which events start a workflow, by the rules in GitHub's documentation."""

import pytest

from stacktool.model.workflows import parse


def on(text):
    return parse(f"on: {text}".encode())


@pytest.mark.parametrize(
    ("trigger", "runs"),
    [
        ("pull_request", True),
        ("[push, pull_request]", True),
        ("[push, workflow_dispatch]", False),
        ("{pull_request: {types: [labeled]}}", False),
        ("{pull_request: {types: synchronize}}", True),
        ("{pull_request: {branches: [main]}}", True),
        ("{pull_request: {branches: ['release/**']}}", False),
        ("{pull_request: {branches-ignore: [main]}}", False),
        ("{pull_request: {paths: ['src/*']}}", False),
        ("{pull_request: {paths: ['src/**']}}", True),
        ("{pull_request: {paths: ['**/README.md']}}", True),
        ("{pull_request: {paths: ['**/EADME.md', '**/da/a.cu']}}", False),
        ("{pull_request: {paths: ['src/**/cuda/*.cu']}}", True),
        ("{pull_request: {paths: ['src/**', '!**.cu']}}", False),
        ("{pull_request: {paths-ignore: ['*.md']}}", True),
        ("{pull_request: {paths-ignore: ['*.md', 'src/**']}}", False),
        ("{pull_request: {branches: [other], paths: ['**']}}", False),
    ],
)
def test_a_push_to_a_pull_request(trigger, runs):
    paths = ["README.md", "src/cuda/a.cu"]
    assert on(trigger).runs_for_pull("pull_request", "synchronize", "main", paths) == runs


@pytest.mark.parametrize(
    ("trigger", "runs"),
    [
        ("push", True),
        ("{push: {branches: [main]}}", False),
        ("{push: {tags: ['**']}}", False),
        ("{push: {tags-ignore: [v1], branches-ignore: [main]}}", True),
        ("{push: {paths: ['docs/**']}}", False),
    ],
)
def test_a_push_to_a_branch(trigger, runs):
    assert on(trigger).runs_for_branch("topic", ["a.cu"]) == runs
