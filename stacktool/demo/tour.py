"""The story that `stacktool demo` tells."""

import signal
import subprocess
from collections.abc import Mapping

from stacktool.demo import kernels
from stacktool.demo.stage import DemoEnvironment


def give_tour(stage: DemoEnvironment) -> None:
    say = stage.audience.narrate
    make_stack(stage)
    say("You are alice, in a clone from a local stand-in for GitHub. You made three commits.")
    stage.run("git log --oneline origin/main..")

    say("Each commit becomes a pull request that shows only its own diff, and gets a revision id.")
    stage.run("stacktool submit --reviewer bob")

    say("bob asks for a change in the first, approves the second and retitles the third.")
    stage.on_github(
        "bob", "POST", "pulls/1/reviews", event="REQUEST_CHANGES", body="Not always 32."
    )
    stage.on_github("bob", "POST", "pulls/2/reviews", event="APPROVE")
    stage.on_github("bob", "PATCH", "pulls/3", title="Test softmax with logits that overflow exp")
    stage.run("stacktool status")

    say(
        "Stage a fix for the first commit, fold it in, and submit again. --ci tests each change "
        "to a kernel in two lanes, one for each GPU vendor. With no device here, they are emulated."
    )
    stage.stage_files({kernels.REDUCE: kernels.PORTABLE_WARP_REDUCTIONS})
    stage.run("stacktool absorb")
    stage.run("stacktool submit --ci -m 'Use warpSize'")

    say("With nothing new, nothing is pushed, nothing is edited and no lane runs again.")
    stage.run("stacktool submit --ci")

    say("bob reads only what you have altered since his review.")
    stage.run("stacktool diff 1 --since-review", env=stage.sandbox.env("bob"))

    say(
        "bob approves the first and the third; his approval of the second survived the rebase. "
        "He comments `@stackbot land` on #3. GitHub Actions would now run this:"
    )
    for number in (1, 3):
        stage.on_github("bob", "POST", f"pulls/{number}/reviews", event="APPROVE")
    stage.ask_bot("bob", 3, "@stackbot land")

    say("All three are on main, the third under bob's title.")
    stage.run("stacktool rebase")

    say("Later the second proves wrong on NVIDIA, but AMD needs it. Take it back on NVIDIA alone.")
    stage.run(f"stacktool revert D2 -m 'NaN on H100' --path {kernels.SOFTMAX} --keep-on rocm")
    stage.run(f"git --no-pager show --format= {kernels.SOFTMAX}")

    say("Submit the revert. bob approves it, and this time you land it yourself.")
    stage.run("stacktool submit --ci")
    stage.on_github("bob", "POST", "pulls/4/reviews", event="APPROVE")
    stage.run("stacktool land")

    say("The history of main tells what has happened to D2.")
    stage.run("stacktool show D2")

    say(
        "The fault was the driver's, so bring the change back. The lanes have passed on these very "
        "kernels before, and do not run again."
    )
    stage.run("stacktool rebase")
    stage.run("stacktool reland D2 -m 'The driver is fixed'")
    stage.run("stacktool submit --ci")

    say("bob approves once more.")
    stage.on_github("bob", "POST", "pulls/5/reviews", event="APPROVE")
    stage.run("stacktool land")
    stage.run("stacktool revisions")

    say("That is the tour. To try things yourself: stacktool demo --shell")


def open_shell(stage: DemoEnvironment) -> None:
    make_stack(stage)
    stage.audience.narrate(
        "You are alice, in a throwaway clone with three new commits. Start with `stacktool "
        "status` and `stacktool submit`. To be the reviewer, `source ../github/bob.env`. "
        "`exit` removes everything."
    )
    shell = stage.env.get("SHELL") or "/bin/sh"
    with subprocess.Popen([shell], cwd=stage.clone, env=stage.env) as running:
        # Ctrl-C is for the shell; it must not take the sandbox away from under it.
        previous = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            running.wait()
        finally:
            signal.signal(signal.SIGINT, previous)


def make_stack(stage: DemoEnvironment, trunk: Mapping[str, str] = kernels.TRUNK) -> None:
    stage.stage_files(trunk)
    stage.run("git commit -m 'Add a softmax kernel'", shown=False)
    stage.run("git push origin main", shown=False)
    stage.run("git switch --create stable-softmax", shown=False)
    for path, content, title, description in (
        (
            kernels.REDUCE,
            kernels.WARP_REDUCTIONS,
            "Add warp-level sum and max",
            "Shuffles need no shared memory.",
        ),
        (
            kernels.SOFTMAX,
            kernels.STABLE_SOFTMAX,
            "Subtract the row maximum in softmax",
            "Large logits overflowed.",
        ),
        (
            kernels.SOFTMAX_TEST,
            kernels.LARGE_LOGITS_TEST,
            "Test softmax",
            "The result used to be NaN.",
        ),
    ):
        stage.stage_files({path: content})
        stage.run(f"git commit -m '{title}' -m '{description}'", shown=False)
