host: 127.0.0.1:33487
recorded_at: 1798604588
remote_refs:
  refs/heads/gh/alice/1/base: 76d1a40cd6504745c8f79d05d3e9799bae2d9c61
  refs/heads/gh/alice/1/head: 179aea1867d9a4705c30e496d40a1ad6d6dcddf3
  refs/heads/gh/alice/1/orig: caab3877013aa052cc827eddbeebcd7d57688304
  refs/heads/gh/alice/2/base: 79180049b9c3932e2a7e0e4f8748459e4e9a95ee
  refs/heads/gh/alice/2/head: 1ebfc03373f24e1de2fee2ffae08aaeecd484df3
  refs/heads/gh/alice/2/orig: 8d68f11f93bfaf4c663e0a06e33bf106e5f85e99
  refs/heads/main: 9874c010f0d8d58d4ccd5988f7c5841fc8c11f30
  refs/heads/release: 9874c010f0d8d58d4ccd5988f7c5841fc8c11f30
pulls:
- title: A
  head: gh/alice/1/head
  base: gh/alice/1/base
  body: |
    Stack from stacktool (oldest at bottom):
    * #2
    * __->__ #1

    <!-- stacktool v1 title=559aead082 text=5287ccc2c2 source=09ef6fbf79d502bf4d8574cee3f7b5356580eb1b base=release -->

    First.

    Second.

    Third.
  comments: []
- title: B
  head: gh/alice/2/head
  base: gh/alice/2/base
  body: |
    Stack from stacktool (oldest at bottom):
    * __->__ #2
    * #1

    <!-- stacktool v1 title=df7e70e502 text=942e81dfd7 source=ef75051c42712a7ca7ec78b454467ed333e0610f base=release -->

    About B.
  comments: []
local_refs:
  refs/heads/main: 7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4
  refs/heads/topic: 8d68f11f93bfaf4c663e0a06e33bf106e5f85e99
  refs/remotes/origin/gh/alice/1/base: 76d1a40cd6504745c8f79d05d3e9799bae2d9c61
  refs/remotes/origin/gh/alice/1/head: 179aea1867d9a4705c30e496d40a1ad6d6dcddf3
  refs/remotes/origin/gh/alice/1/orig: caab3877013aa052cc827eddbeebcd7d57688304
  refs/remotes/origin/gh/alice/2/base: 79180049b9c3932e2a7e0e4f8748459e4e9a95ee
  refs/remotes/origin/gh/alice/2/head: 1ebfc03373f24e1de2fee2ffae08aaeecd484df3
  refs/remotes/origin/gh/alice/2/orig: 8d68f11f93bfaf4c663e0a06e33bf106e5f85e99
  refs/remotes/origin/main: 9874c010f0d8d58d4ccd5988f7c5841fc8c11f30
  refs/remotes/origin/release: 9874c010f0d8d58d4ccd5988f7c5841fc8c11f30
head: refs/heads/topic
config:
  stacktool.reviewer: carol
  stacktool.label: perf
index: |
  100644 44c35f00df6511ff5bc42e0a78e0d9af8160907d 0	.stacktool.toml
  100644 a062091dc5b6c78551203ba1039531be54532b58 0	README.md
  100644 78981922613b2afb6025042ff6bd878ac1994e85 0	a.txt
  100644 61780798228d17af2d34fce4cfbdf35556832472 0	b.txt
files:
  .git/stacktool/cache.json: '{"version": 1, "repo": "127.0.0.1:33487/acme/kernels", "trunk": "main", "names": ["127.0.0.1:33487/acme/kernels"]}'
  .git/stacktool/journal.json: '{"version": 1, "attempts": [], "stacks": {"refs/heads/topic": [1, 2]}, "moves": [{"command": "submit", "time": 1798604588, "ref": "refs/heads/topic", "old": "1eeb80b89fec4061fce983f92ca788063ff09392", "new": "ef75051c42712a7ca7ec78b454467ed333e0610f"}, {"command": "submit", "time": 1798604588, "ref": "refs/heads/topic", "old": "ef75051c42712a7ca7ec78b454467ed333e0610f", "new": "8d68f11f93bfaf4c663e0a06e33bf106e5f85e99"}]}'
  .stacktool.toml: |
    [land]
    approvals = 2
  README.md: |
    # kernels

    GPU and TPU kernels.
  a.txt: |
    a
  b.txt: |
    b
commits:
  76d1a40cd6504745c8f79d05d3e9799bae2d9c61: |
    tree b6a5ea708ae44222679d1e20e49fd1b2e45290c1
    parent 9874c010f0d8d58d4ccd5988f7c5841fc8c11f30
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    First version (base update)

    [ghstack-poisoned]

    Stacktool-Change: v1 id=1592cfe07de3
  9874c010f0d8d58d4ccd5988f7c5841fc8c11f30: |-
    tree b6a5ea708ae44222679d1e20e49fd1b2e45290c1
    parent 7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    Policy
  7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4: |
    tree 27fabc06107791527275d49649145c2a421b39bf
    author Carol <carol@example.com> 1700000000 +0000
    committer Carol <carol@example.com> 1700000000 +0000

    Start the kernel library
  179aea1867d9a4705c30e496d40a1ad6d6dcddf3: |
    tree b0abb77c4490ae756af79ead253edadc1715b73a
    parent 76d1a40cd6504745c8f79d05d3e9799bae2d9c61
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    First version

    [ghstack-poisoned]

    Stacktool-Change: v1 id=1592cfe07de3
  caab3877013aa052cc827eddbeebcd7d57688304: |
    tree b0abb77c4490ae756af79ead253edadc1715b73a
    parent 9874c010f0d8d58d4ccd5988f7c5841fc8c11f30
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    A

    First.

    Second.

    Third.

    ghstack-source-id: b0abb77c4490ae756af79ead253edadc1715b73a
    Pull-Request: https://127.0.0.1:33487/acme/kernels/pull/1
    Stacktool-Change: v1 id=1592cfe07de3 at=gh/alice/1 text=d3ab893e1c on=b6a5ea708a base=release
  79180049b9c3932e2a7e0e4f8748459e4e9a95ee: |
    tree b0abb77c4490ae756af79ead253edadc1715b73a
    parent 9874c010f0d8d58d4ccd5988f7c5841fc8c11f30
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    First version (base update)

    [ghstack-poisoned]

    Stacktool-Change: v1 id=6b860988e57a
  1ebfc03373f24e1de2fee2ffae08aaeecd484df3: |
    tree d51f7127c93eceecf079690ee69f9547d2dcf982
    parent 79180049b9c3932e2a7e0e4f8748459e4e9a95ee
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    First version

    [ghstack-poisoned]

    Stacktool-Change: v1 id=6b860988e57a
  8d68f11f93bfaf4c663e0a06e33bf106e5f85e99: |
    tree d51f7127c93eceecf079690ee69f9547d2dcf982
    parent caab3877013aa052cc827eddbeebcd7d57688304
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    B

    About B.

    ghstack-source-id: d51f7127c93eceecf079690ee69f9547d2dcf982
    Pull-Request: https://127.0.0.1:33487/acme/kernels/pull/2
    Stacktool-Change: v1 id=6b860988e57a at=gh/alice/2 text=9f8d1e2009 on=b0abb77c44 base=release
  09ef6fbf79d502bf4d8574cee3f7b5356580eb1b: |
    tree b0abb77c4490ae756af79ead253edadc1715b73a
    parent 9874c010f0d8d58d4ccd5988f7c5841fc8c11f30
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    A

    First.

    Second.

    Third.

    ghstack-source-id: b0abb77c4490ae756af79ead253edadc1715b73a
    Stacktool-Change: v1 id=1592cfe07de3 at=gh/alice/1 text=d3ab893e1c on=b6a5ea708a base=release
  ef75051c42712a7ca7ec78b454467ed333e0610f: |
    tree d51f7127c93eceecf079690ee69f9547d2dcf982
    parent 09ef6fbf79d502bf4d8574cee3f7b5356580eb1b
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    B

    About B.

    ghstack-source-id: d51f7127c93eceecf079690ee69f9547d2dcf982
    Stacktool-Change: v1 id=6b860988e57a at=gh/alice/2 text=9f8d1e2009 on=b0abb77c44 base=release
  1eeb80b89fec4061fce983f92ca788063ff09392: |
    tree d51f7127c93eceecf079690ee69f9547d2dcf982
    parent dd604f78d14127abd24821bf7d36f11c39edafd5
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    B

    About B.
  dd604f78d14127abd24821bf7d36f11c39edafd5: |
    tree b0abb77c4490ae756af79ead253edadc1715b73a
    parent 9874c010f0d8d58d4ccd5988f7c5841fc8c11f30
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    A

    First.

    Second.

    Third.
trees:
  b6a5ea708ae44222679d1e20e49fd1b2e45290c1: |
    100644 blob 44c35f00df6511ff5bc42e0a78e0d9af8160907d	.stacktool.toml
    100644 blob a062091dc5b6c78551203ba1039531be54532b58	README.md
  27fabc06107791527275d49649145c2a421b39bf: |
    100644 blob a062091dc5b6c78551203ba1039531be54532b58	README.md
  b0abb77c4490ae756af79ead253edadc1715b73a: |
    100644 blob 44c35f00df6511ff5bc42e0a78e0d9af8160907d	.stacktool.toml
    100644 blob a062091dc5b6c78551203ba1039531be54532b58	README.md
    100644 blob 78981922613b2afb6025042ff6bd878ac1994e85	a.txt
  d51f7127c93eceecf079690ee69f9547d2dcf982: |
    100644 blob 44c35f00df6511ff5bc42e0a78e0d9af8160907d	.stacktool.toml
    100644 blob a062091dc5b6c78551203ba1039531be54532b58	README.md
    100644 blob 78981922613b2afb6025042ff6bd878ac1994e85	a.txt
    100644 blob 61780798228d17af2d34fce4cfbdf35556832472	b.txt
blobs:
  44c35f00df6511ff5bc42e0a78e0d9af8160907d: |
    [land]
    approvals = 2
  a062091dc5b6c78551203ba1039531be54532b58: |
    # kernels

    GPU and TPU kernels.
  78981922613b2afb6025042ff6bd878ac1994e85: |
    a
  61780798228d17af2d34fce4cfbdf35556832472: |
    b
