host: 127.0.0.1:33487
recorded_at: 1798604589
remote_refs:
  refs/heads/gh/alice/1/head: ecbfb0b818da9492f41979c3960c5c3cbf1f598f
  refs/heads/gh/alice/1/next: ecbfb0b818da9492f41979c3960c5c3cbf1f598f
  refs/heads/gh/alice/1/orig: 7636d3646c5587c58d32eac3c1ba07999a81d194
  refs/heads/main: 7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4
pulls:
- title: A
  head: gh/alice/1/head
  base: main
  body: |
    <!-- stacktool v1 title=559aead082 text=4a69a6ed58 source=5bd8d32674ed827e3d68eca77271c3efb2fad392 -->

    About A.
  comments:
  - id: 1006
    node_id: IC_c2FuZGJveDoxMDA2
    login: alice
    body: |
      Stack from stacktool (oldest at bottom):
      * __->__ #1
local_refs:
  refs/heads/main: 7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4
  refs/heads/topic: 7636d3646c5587c58d32eac3c1ba07999a81d194
  refs/remotes/origin/gh/alice/1/head: ecbfb0b818da9492f41979c3960c5c3cbf1f598f
  refs/remotes/origin/gh/alice/1/next: ecbfb0b818da9492f41979c3960c5c3cbf1f598f
  refs/remotes/origin/gh/alice/1/orig: 7636d3646c5587c58d32eac3c1ba07999a81d194
  refs/remotes/origin/main: 7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4
head: refs/heads/topic
index: |
  100644 a062091dc5b6c78551203ba1039531be54532b58 0	README.md
  100644 78981922613b2afb6025042ff6bd878ac1994e85 0	a.txt
files:
  .git/stacktool/cache.json: '{"version": 1, "repo": "127.0.0.1:33487/acme/kernels", "trunk": "main", "names": ["127.0.0.1:33487/acme/kernels"]}'
  .git/stacktool/journal.json: '{"version": 1, "attempts": [], "stacks": {"refs/heads/topic": [1]}, "moves": [{"command": "submit", "time": 1798604588, "ref": "refs/heads/topic", "old": "8bca1eefcfc8aeeebfbe4830518f81fe694a916e", "new": "5bd8d32674ed827e3d68eca77271c3efb2fad392"}, {"command": "submit", "time": 1798604589, "ref": "refs/heads/topic", "old": "5bd8d32674ed827e3d68eca77271c3efb2fad392", "new": "7636d3646c5587c58d32eac3c1ba07999a81d194"}]}'
  README.md: |
    # kernels

    GPU and TPU kernels.
  a.txt: |
    a
commits:
  ecbfb0b818da9492f41979c3960c5c3cbf1f598f: |
    tree 5ba9c8c2e1ae7e12e96abb48b2b32d22142deecf
    parent 7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    First version

    [ghstack-poisoned]

    Stacktool-Change: v1 id=9ec9f0f8d5ee
  7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4: |
    tree 27fabc06107791527275d49649145c2a421b39bf
    author Carol <carol@example.com> 1700000000 +0000
    committer Carol <carol@example.com> 1700000000 +0000

    Start the kernel library
  7636d3646c5587c58d32eac3c1ba07999a81d194: |
    tree 5ba9c8c2e1ae7e12e96abb48b2b32d22142deecf
    parent 7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    A

    About A.

    ghstack-source-id: 5ba9c8c2e1ae7e12e96abb48b2b32d22142deecf
    ghstack-comment-id: 1006
    Pull-Request: https://127.0.0.1:33487/acme/kernels/pull/1
    Stacktool-Change: v1 id=9ec9f0f8d5ee at=gh/alice/1 text=8581427238 on=27fabc0610
  5bd8d32674ed827e3d68eca77271c3efb2fad392: |
    tree 5ba9c8c2e1ae7e12e96abb48b2b32d22142deecf
    parent 7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    A

    About A.

    ghstack-source-id: 5ba9c8c2e1ae7e12e96abb48b2b32d22142deecf
    Stacktool-Change: v1 id=9ec9f0f8d5ee at=gh/alice/1 text=8581427238 on=27fabc0610
  8bca1eefcfc8aeeebfbe4830518f81fe694a916e: |
    tree 5ba9c8c2e1ae7e12e96abb48b2b32d22142deecf
    parent 7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    A

    About A.
trees:
  5ba9c8c2e1ae7e12e96abb48b2b32d22142deecf: |
    100644 blob a062091dc5b6c78551203ba1039531be54532b58	README.md
    100644 blob 78981922613b2afb6025042ff6bd878ac1994e85	a.txt
  27fabc06107791527275d49649145c2a421b39bf: |
    100644 blob a062091dc5b6c78551203ba1039531be54532b58	README.md
blobs:
  a062091dc5b6c78551203ba1039531be54532b58: |
    # kernels

    GPU and TPU kernels.
  78981922613b2afb6025042ff6bd878ac1994e85: |
    a
