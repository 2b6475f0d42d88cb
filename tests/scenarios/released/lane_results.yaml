host: 127.0.0.1:33487
recorded_at: 1798604596
remote_refs:
  refs/heads/gh/alice/1/base: 2e45241a44749e9cdd03b6ad0c920ad51bfa25e5
  refs/heads/gh/alice/1/head: a02702fea341bdca1e64d72b9238b646139d841f
  refs/heads/gh/alice/1/orig: de87a091923c32eb865b8dbc4d6455b8d5c92c54
  refs/heads/main: ee0f33831a96dc30ee97c7af5ab1623c0304c4c5
  refs/stacktool/ci/results/ce79141e503fd369650d7bf710b47a631f4acf5d: c1b62748d80081663feff18748d09a649309a318
  refs/stacktool/ci/suspensions/tpu: 9945474183ee9929f14a2dd570d4cba2f01ced36
pulls:
- title: Kernel
  head: gh/alice/1/head
  base: gh/alice/1/base
  body: |
    Stack from stacktool (oldest at bottom):
    * __->__ #1

    <!-- stacktool v1 title=8a716159a6 text=e3b0c44298 source=4f0cb1e9c3b0135b7dd0aaf062ad76710caf5e77 -->
  comments:
  - id: 1011
    node_id: IC_c2FuZGJveDoxMDEx
    login: alice
    body: |-
      ### CI for a02702fea341bdca1e64d72b9238b646139d841f: nothing blocks landing

      #### Lanes

      - `cuda` passed: `succeeded, with no test report`
      - `tpu` skipped: `disabled by alice until 2027-01-01 23:59 UTC: Outage`

      <!-- stacktool-remark v1 ci -->
statuses:
- commit: a02702fea341bdca1e64d72b9238b646139d841f
  login: alice
  context: stacktool/cuda
  state: pending
  description: running
- commit: a02702fea341bdca1e64d72b9238b646139d841f
  login: alice
  context: stacktool/tpu
  state: success
  description: 'disabled by alice until 2027-01-01 23:59 UTC: Outage'
- commit: a02702fea341bdca1e64d72b9238b646139d841f
  login: alice
  context: stacktool/cuda
  state: success
  description: succeeded, with no test report
- commit: 9945474183ee9929f14a2dd570d4cba2f01ced36
  login: alice
  context: stacktool-ci/record
  state: success
  description: v1
local_refs:
  refs/heads/main: 7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4
  refs/heads/topic: de87a091923c32eb865b8dbc4d6455b8d5c92c54
  refs/remotes/origin/gh/alice/1/base: 2e45241a44749e9cdd03b6ad0c920ad51bfa25e5
  refs/remotes/origin/gh/alice/1/head: a02702fea341bdca1e64d72b9238b646139d841f
  refs/remotes/origin/gh/alice/1/orig: de87a091923c32eb865b8dbc4d6455b8d5c92c54
  refs/remotes/origin/main: ee0f33831a96dc30ee97c7af5ab1623c0304c4c5
head: refs/heads/topic
config:
  stacktool.cienv: RUNS
index: |
  100644 6b47d5229581602b4972edd498bf6fe993de9648 0	.stacktool.toml
  100644 a062091dc5b6c78551203ba1039531be54532b58 0	README.md
  100644 d00491fd7e5bb6fa28c517a0bb32b8b506539d4d 0	cuda/a
files:
  .git/stacktool/cache.json: '{"version": 1, "repo": "127.0.0.1:33487/acme/kernels", "trunk": "main", "names": ["127.0.0.1:33487/acme/kernels"]}'
  .git/stacktool/journal.json: '{"version": 1, "attempts": [], "stacks": {"refs/heads/topic": [1]}, "moves": [{"command": "submit", "time": 1798604595, "ref": "refs/heads/topic", "old": "4cb558ad797deb6ac33f5beb4470e5dc19997463", "new": "4f0cb1e9c3b0135b7dd0aaf062ad76710caf5e77"}, {"command": "submit", "time": 1798604595, "ref": "refs/heads/topic", "old": "4f0cb1e9c3b0135b7dd0aaf062ad76710caf5e77", "new": "de87a091923c32eb865b8dbc4d6455b8d5c92c54"}]}'
  .stacktool.toml: |
    land.approvals = 0
    [ci.lanes.cuda]
    paths = ["cuda/**"]
    inputs = ["cuda/**"]
    run = 'echo cuda >> "$RUNS"'
    [ci.lanes.tpu]
    paths = ["cuda/**"]
    run = "false"
  README.md: |
    # kernels

    GPU and TPU kernels.
  cuda/a: |
    1
commits:
  2e45241a44749e9cdd03b6ad0c920ad51bfa25e5: |
    tree 7c6665fb4f82dee8e2645e3f21159a76b70e5990
    parent ee0f33831a96dc30ee97c7af5ab1623c0304c4c5
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    First version (base update)

    [ghstack-poisoned]

    Stacktool-Change: v1 id=0736971a21cc
  ee0f33831a96dc30ee97c7af5ab1623c0304c4c5: |-
    tree 7c6665fb4f82dee8e2645e3f21159a76b70e5990
    parent 7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    Policy
  7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4: |
    tree 27fabc06107791527275d49649145c2a421b39bf
    author Carol <carol@example.com> 1700000000 +0000
    committer Carol <carol@example.com> 1700000000 +0000

    Start the kernel library
  a02702fea341bdca1e64d72b9238b646139d841f: |
    tree 1bc8c4842e57c7ed6c7efe1fbfff34f407e8539c
    parent 2e45241a44749e9cdd03b6ad0c920ad51bfa25e5
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    First version

    [ghstack-poisoned]

    Stacktool-Change: v1 id=0736971a21cc
  de87a091923c32eb865b8dbc4d6455b8d5c92c54: |
    tree 1bc8c4842e57c7ed6c7efe1fbfff34f407e8539c
    parent ee0f33831a96dc30ee97c7af5ab1623c0304c4c5
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    Kernel

    ghstack-source-id: 1bc8c4842e57c7ed6c7efe1fbfff34f407e8539c
    Pull-Request: https://127.0.0.1:33487/acme/kernels/pull/1
    Stacktool-Change: v1 id=0736971a21cc at=gh/alice/1 text=338eb2b072 on=7c6665fb4f
  c1b62748d80081663feff18748d09a649309a318: |
    tree 4b825dc642cb6eb9a060e54bf8d69288fbee4904
    author stacktool <stacktool@invalid> 1735689600 +0000
    committer stacktool <stacktool@invalid> 1735689600 +0000

    stacktool result

    {"version": 1, "name": "ce79141e503fd369650d7bf710b47a631f4acf5d", "lane": "cuda", "round": 0, "attempts": [{"ticket": "ce79141e503fd369650d-4542d9aa1b1e", "end": "passed", "reason": "succeeded, with no test report", "commit": "a02702fea341bdca1e64d72b9238b646139d841f", "tree": "1bc8c4842e57c7ed6c7efe1fbfff34f407e8539c", "executor": "local", "finished": 1798604596.450705, "seconds": 0.0, "round": 0, "device": null, "emulated": false, "failures": [], "is_explained": false, "tail": "", "outputs": {}, "url": null, "run_id": null}], "requests": []}
  9945474183ee9929f14a2dd570d4cba2f01ced36: |
    tree 4b825dc642cb6eb9a060e54bf8d69288fbee4904
    author stacktool <stacktool@invalid> 1735689600 +0000
    committer stacktool <stacktool@invalid> 1735689600 +0000

    stacktool suspension

    {"version": 1, "name": "tpu", "reason": "Outage", "until": 1798847999.0}
  4f0cb1e9c3b0135b7dd0aaf062ad76710caf5e77: |
    tree 1bc8c4842e57c7ed6c7efe1fbfff34f407e8539c
    parent ee0f33831a96dc30ee97c7af5ab1623c0304c4c5
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    Kernel

    ghstack-source-id: 1bc8c4842e57c7ed6c7efe1fbfff34f407e8539c
    Stacktool-Change: v1 id=0736971a21cc at=gh/alice/1 text=338eb2b072 on=7c6665fb4f
  4cb558ad797deb6ac33f5beb4470e5dc19997463: |-
    tree 1bc8c4842e57c7ed6c7efe1fbfff34f407e8539c
    parent ee0f33831a96dc30ee97c7af5ab1623c0304c4c5
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    Kernel
trees:
  7c6665fb4f82dee8e2645e3f21159a76b70e5990: |
    100644 blob 6b47d5229581602b4972edd498bf6fe993de9648	.stacktool.toml
    100644 blob a062091dc5b6c78551203ba1039531be54532b58	README.md
  27fabc06107791527275d49649145c2a421b39bf: |
    100644 blob a062091dc5b6c78551203ba1039531be54532b58	README.md
  1bc8c4842e57c7ed6c7efe1fbfff34f407e8539c: |
    100644 blob 6b47d5229581602b4972edd498bf6fe993de9648	.stacktool.toml
    100644 blob a062091dc5b6c78551203ba1039531be54532b58	README.md
    040000 tree 2ce1eef76631e82282e0f7f0cf9e6f3e9a4a0b1e	cuda
  2ce1eef76631e82282e0f7f0cf9e6f3e9a4a0b1e: |
    100644 blob d00491fd7e5bb6fa28c517a0bb32b8b506539d4d	a
  4b825dc642cb6eb9a060e54bf8d69288fbee4904: ''
blobs:
  6b47d5229581602b4972edd498bf6fe993de9648: |
    land.approvals = 0
    [ci.lanes.cuda]
    paths = ["cuda/**"]
    inputs = ["cuda/**"]
    run = 'echo cuda >> "$RUNS"'
    [ci.lanes.tpu]
    paths = ["cuda/**"]
    run = "false"
  a062091dc5b6c78551203ba1039531be54532b58: |
    # kernels

    GPU and TPU kernels.
  d00491fd7e5bb6fa28c517a0bb32b8b506539d4d: |
    1
