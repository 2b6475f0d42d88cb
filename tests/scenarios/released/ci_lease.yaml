host: 127.0.0.1:33487
recorded_at: 1798604598
remote_refs:
  refs/heads/gh/alice/1/base: 8cb97932150a6bd209ea31aa7123c27bd579b1f6
  refs/heads/gh/alice/1/head: 05b012d0f6858110d591ab12fe0099ed8e138a09
  refs/heads/gh/alice/1/orig: b11f42cb9b1ca3009aa56162010881a4b5308509
  refs/heads/main: 59a2f15871debcd09a22c290cb3eb06349702375
  refs/stacktool/ci/claims/ce79141e503fd369650d7bf710b47a631f4acf5d: a1bc4ae04a5223ec1255053336c1f9f4178dcc06
pulls:
- title: Kernel
  head: gh/alice/1/head
  base: gh/alice/1/base
  body: |
    Stack from stacktool (oldest at bottom):
    * __->__ #1

    <!-- stacktool v1 title=8a716159a6 text=e3b0c44298 source=08a3d4ea509cc5779f12e14386d07d86825adb36 -->
  comments:
  - id: 1009
    node_id: IC_c2FuZGJveDoxMDA5
    login: alice
    body: |-
      ### CI for 05b012d0f6858110d591ab12fe0099ed8e138a09: 1 to come

      #### Lanes

      - `cuda` pending: `running`

      <!-- stacktool-remark v1 ci -->
statuses:
- commit: 05b012d0f6858110d591ab12fe0099ed8e138a09
  login: alice
  context: stacktool/cuda
  state: pending
  description: running
local_refs:
  refs/heads/main: 7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4
  refs/heads/topic: b11f42cb9b1ca3009aa56162010881a4b5308509
  refs/remotes/origin/gh/alice/1/base: 8cb97932150a6bd209ea31aa7123c27bd579b1f6
  refs/remotes/origin/gh/alice/1/head: 05b012d0f6858110d591ab12fe0099ed8e138a09
  refs/remotes/origin/gh/alice/1/orig: b11f42cb9b1ca3009aa56162010881a4b5308509
  refs/remotes/origin/main: 59a2f15871debcd09a22c290cb3eb06349702375
head: refs/heads/topic
config:
  stacktool.cienv: RUNS
index: |
  100644 dde5732804f8563ff00b202c89bef58badaedef3 0	.stacktool.toml
  100644 a062091dc5b6c78551203ba1039531be54532b58 0	README.md
  100644 d00491fd7e5bb6fa28c517a0bb32b8b506539d4d 0	cuda/a
files:
  .git/stacktool/cache.json: '{"version": 1, "repo": "127.0.0.1:33487/acme/kernels", "trunk": "main", "names": ["127.0.0.1:33487/acme/kernels"]}'
  .git/stacktool/journal.json: '{"version": 1, "attempts": [], "stacks": {"refs/heads/topic": [1]}, "moves": [{"command": "submit", "time": 1798604597, "ref": "refs/heads/topic", "old": "4dc8d3e31e1ecde4d5a6a031bd5553e51e3c2bc2", "new": "08a3d4ea509cc5779f12e14386d07d86825adb36"}, {"command": "submit", "time": 1798604597, "ref": "refs/heads/topic", "old": "08a3d4ea509cc5779f12e14386d07d86825adb36", "new": "b11f42cb9b1ca3009aa56162010881a4b5308509"}]}'
  .stacktool.toml: |
    land.approvals = 0
    [ci.lanes.cuda]
    paths = ["cuda/**"]
    inputs = ["cuda/**"]
    run = 'echo cuda >> "$RUNS"'
  README.md: |
    # kernels

    GPU and TPU kernels.
  cuda/a: |
    1
commits:
  8cb97932150a6bd209ea31aa7123c27bd579b1f6: |
    tree ea92a6cab447da2c23765fb0cff0dc2f32832bad
    parent 59a2f15871debcd09a22c290cb3eb06349702375
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    First version (base update)

    [ghstack-poisoned]

    Stacktool-Change: v1 id=c7e139397197
  59a2f15871debcd09a22c290cb3eb06349702375: |-
    tree ea92a6cab447da2c23765fb0cff0dc2f32832bad
    parent 7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    Policy
  7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4: |
    tree 27fabc06107791527275d49649145c2a421b39bf
    author Carol <carol@example.com> 1700000000 +0000
    committer Carol <carol@example.com> 1700000000 +0000

    Start the kernel library
  05b012d0f6858110d591ab12fe0099ed8e138a09: |
    tree df5d119ec3d1642bf7373bb5a9aa259224715dc7
    parent 8cb97932150a6bd209ea31aa7123c27bd579b1f6
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    First version

    [ghstack-poisoned]

    Stacktool-Change: v1 id=c7e139397197
  b11f42cb9b1ca3009aa56162010881a4b5308509: |
    tree df5d119ec3d1642bf7373bb5a9aa259224715dc7
    parent 59a2f15871debcd09a22c290cb3eb06349702375
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    Kernel

    ghstack-source-id: df5d119ec3d1642bf7373bb5a9aa259224715dc7
    Pull-Request: https://127.0.0.1:33487/acme/kernels/pull/1
    Stacktool-Change: v1 id=c7e139397197 at=gh/alice/1 text=338eb2b072 on=ea92a6cab4
  a1bc4ae04a5223ec1255053336c1f9f4178dcc06: |
    tree 4b825dc642cb6eb9a060e54bf8d69288fbee4904
    author stacktool <stacktool@invalid> 1735689600 +0000
    committer stacktool <stacktool@invalid> 1735689600 +0000

    stacktool claim

    {"version": 1, "name": "ce79141e503fd369650d7bf710b47a631f4acf5d", "lane": "cuda", "title": "cuda", "ticket": "ce79141e503fd369650d-14eeb67da51e", "holder": "50a53cb7922313da-84882df483b0", "expires": 1798605498.2187746, "commit": "05b012d0f6858110d591ab12fe0099ed8e138a09", "tree": "df5d119ec3d1642bf7373bb5a9aa259224715dc7", "executor": "local", "pr": 1, "round": 0, "purpose": "rules", "handle": null}
  08a3d4ea509cc5779f12e14386d07d86825adb36: |
    tree df5d119ec3d1642bf7373bb5a9aa259224715dc7
    parent 59a2f15871debcd09a22c290cb3eb06349702375
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    Kernel

    ghstack-source-id: df5d119ec3d1642bf7373bb5a9aa259224715dc7
    Stacktool-Change: v1 id=c7e139397197 at=gh/alice/1 text=338eb2b072 on=ea92a6cab4
  4dc8d3e31e1ecde4d5a6a031bd5553e51e3c2bc2: |-
    tree df5d119ec3d1642bf7373bb5a9aa259224715dc7
    parent 59a2f15871debcd09a22c290cb3eb06349702375
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    Kernel
trees:
  ea92a6cab447da2c23765fb0cff0dc2f32832bad: |
    100644 blob dde5732804f8563ff00b202c89bef58badaedef3	.stacktool.toml
    100644 blob a062091dc5b6c78551203ba1039531be54532b58	README.md
  27fabc06107791527275d49649145c2a421b39bf: |
    100644 blob a062091dc5b6c78551203ba1039531be54532b58	README.md
  df5d119ec3d1642bf7373bb5a9aa259224715dc7: |
    100644 blob dde5732804f8563ff00b202c89bef58badaedef3	.stacktool.toml
    100644 blob a062091dc5b6c78551203ba1039531be54532b58	README.md
    040000 tree 2ce1eef76631e82282e0f7f0cf9e6f3e9a4a0b1e	cuda
  2ce1eef76631e82282e0f7f0cf9e6f3e9a4a0b1e: |
    100644 blob d00491fd7e5bb6fa28c517a0bb32b8b506539d4d	a
  4b825dc642cb6eb9a060e54bf8d69288fbee4904: ''
blobs:
  dde5732804f8563ff00b202c89bef58badaedef3: |
    land.approvals = 0
    [ci.lanes.cuda]
    paths = ["cuda/**"]
    inputs = ["cuda/**"]
    run = 'echo cuda >> "$RUNS"'
  a062091dc5b6c78551203ba1039531be54532b58: |
    # kernels

    GPU and TPU kernels.
  d00491fd7e5bb6fa28c517a0bb32b8b506539d4d: |
    1
