host: 127.0.0.1:33487
recorded_at: 1798604600
remote_refs:
  refs/heads/gh/alice/1/base: 4f17b4b3ca24155cedaedef0abbcfa0e0a9bf896
  refs/heads/gh/alice/1/head: 143ee051452e679e84895a035e8910f7bc2a6b08
  refs/heads/gh/alice/1/orig: e69001b2e5be919fd3c5f3fe71da55015a703000
  refs/heads/main: 7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4
  refs/stacktool/bot/claims/1: 4f63f7eb88621fa8f95b8a92019a4fafa5fcb4ca
pulls:
- title: A
  head: gh/alice/1/head
  base: gh/alice/1/base
  body: |
    Stack from stacktool (oldest at bottom):
    * __->__ #1

    <!-- stacktool v1 title=559aead082 text=4a69a6ed58 source=a12c9d1f7ab6bd57d73981f90dbf70e64ac1dc69 -->

    About A.
  comments: []
local_refs:
  refs/heads/main: 7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4
  refs/heads/topic: e69001b2e5be919fd3c5f3fe71da55015a703000
  refs/remotes/origin/gh/alice/1/base: 4f17b4b3ca24155cedaedef0abbcfa0e0a9bf896
  refs/remotes/origin/gh/alice/1/head: 143ee051452e679e84895a035e8910f7bc2a6b08
  refs/remotes/origin/gh/alice/1/orig: e69001b2e5be919fd3c5f3fe71da55015a703000
  refs/remotes/origin/main: 7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4
head: refs/heads/topic
index: |
  100644 a062091dc5b6c78551203ba1039531be54532b58 0	README.md
  100644 78981922613b2afb6025042ff6bd878ac1994e85 0	a.txt
files:
  .git/stacktool/cache.json: '{"version": 1, "repo": "127.0.0.1:33487/acme/kernels", "trunk": "main", "names": ["127.0.0.1:33487/acme/kernels"]}'
  .git/stacktool/journal.json: '{"version": 1, "attempts": [], "stacks": {"refs/heads/topic": [1]}, "moves": [{"command": "submit", "time": 1798604599, "ref": "refs/heads/topic", "old": "8bca1eefcfc8aeeebfbe4830518f81fe694a916e", "new": "a12c9d1f7ab6bd57d73981f90dbf70e64ac1dc69"}, {"command": "submit", "time": 1798604600, "ref": "refs/heads/topic", "old": "a12c9d1f7ab6bd57d73981f90dbf70e64ac1dc69", "new": "e69001b2e5be919fd3c5f3fe71da55015a703000"}]}'
  README.md: |
    # kernels

    GPU and TPU kernels.
  a.txt: |
    a
commits:
  4f17b4b3ca24155cedaedef0abbcfa0e0a9bf896: |
    tree 27fabc06107791527275d49649145c2a421b39bf
    parent 7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    First version (base update)

    [ghstack-poisoned]

    Stacktool-Change: v1 id=07b8ffb6ef07
  7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4: |
    tree 27fabc06107791527275d49649145c2a421b39bf
    author Carol <carol@example.com> 1700000000 +0000
    committer Carol <carol@example.com> 1700000000 +0000

    Start the kernel library
  143ee051452e679e84895a035e8910f7bc2a6b08: |
    tree 5ba9c8c2e1ae7e12e96abb48b2b32d22142deecf
    parent 4f17b4b3ca24155cedaedef0abbcfa0e0a9bf896
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    First version

    [ghstack-poisoned]

    Stacktool-Change: v1 id=07b8ffb6ef07
  e69001b2e5be919fd3c5f3fe71da55015a703000: |
    tree 5ba9c8c2e1ae7e12e96abb48b2b32d22142deecf
    parent 7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    A

    About A.

    ghstack-source-id: 5ba9c8c2e1ae7e12e96abb48b2b32d22142deecf
    Pull-Request: https://127.0.0.1:33487/acme/kernels/pull/1
    Stacktool-Change: v1 id=07b8ffb6ef07 at=gh/alice/1 text=8581427238 on=27fabc0610
  4f63f7eb88621fa8f95b8a92019a4fafa5fcb4ca: |
    tree 4b825dc642cb6eb9a060e54bf8d69288fbee4904
    author stackbot <stackbot@users.noreply.127.0.0.1> 1735689600 +0000
    committer stackbot <stackbot@users.noreply.127.0.0.1> 1735689600 +0000

    stacktool bot claim

    {"version": 1, "holder": "47c6fc33261b46e4-1e911751994e", "expires": 1798604840.270047}
  a12c9d1f7ab6bd57d73981f90dbf70e64ac1dc69: |
    tree 5ba9c8c2e1ae7e12e96abb48b2b32d22142deecf
    parent 7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    A

    About A.

    ghstack-source-id: 5ba9c8c2e1ae7e12e96abb48b2b32d22142deecf
    Stacktool-Change: v1 id=07b8ffb6ef07 at=gh/alice/1 text=8581427238 on=27fabc0610
  8bca1eefcfc8aeeebfbe4830518f81fe694a916e: |
    tree 5ba9c8c2e1ae7e12e96abb48b2b32d22142deecf
    parent 7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    A

    About A.
trees:
  27fabc06107791527275d49649145c2a421b39bf: |
    100644 blob a062091dc5b6c78551203ba1039531be54532b58	README.md
  5ba9c8c2e1ae7e12e96abb48b2b32d22142deecf: |
    100644 blob a062091dc5b6c78551203ba1039531be54532b58	README.md
    100644 blob 78981922613b2afb6025042ff6bd878ac1994e85	a.txt
  4b825dc642cb6eb9a060e54bf8d69288fbee4904: ''
blobs:
  a062091dc5b6c78551203ba1039531be54532b58: |
    # kernels

    GPU and TPU kernels.
  78981922613b2afb6025042ff6bd878ac1994e85: |
    a
