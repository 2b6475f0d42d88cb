host: 127.0.0.1:33487
recorded_at: 1798604592
remote_refs:
  refs/heads/gh/alice/1/base: 10c898fade1b6bd715289cfef18dda211e65e0f5
  refs/heads/gh/alice/1/head: ebf31a9ee5d37a62dfe7cfac9340bbfa9c8edd90
  refs/heads/gh/alice/1/orig: a8c198115be192de84eb15da09f211773b26dd55
  refs/heads/main: 7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4
pulls:
- title: A
  head: gh/alice/1/head
  base: gh/alice/1/base
  body: |
    Stack from stacktool (oldest at bottom):
    * __->__ #1

    <!-- stacktool v1 title=559aead082 text=4a69a6ed58 source=e4c82ece321ff6e2dc82c995ea25988075852f89 -->

    About A.
  comments: []
local_refs:
  refs/heads/main: 7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4
  refs/heads/topic: 8782cd8d148b1096ed31d52d70b87f6829d2927e
  refs/remotes/origin/gh/alice/1/base: 10c898fade1b6bd715289cfef18dda211e65e0f5
  refs/remotes/origin/gh/alice/1/head: 6eec133db5cfcebadd0976eb397eb68ec6550971
  refs/remotes/origin/gh/alice/1/orig: 92ed90479bffcad593a23eaa2a542c538b1dc220
  refs/remotes/origin/main: 7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4
head: refs/heads/topic
index: |
  100644 a062091dc5b6c78551203ba1039531be54532b58 0	README.md
  100644 e019be006cf33489e2d0177a3837a2384eddebc5 0	a.txt
files:
  .git/stacktool/cache.json: '{"version": 1, "repo": "127.0.0.1:33487/acme/kernels", "trunk": "main", "names": ["127.0.0.1:33487/acme/kernels"]}'
  .git/stacktool/journal.json: '{"version": 1, "attempts": [{"change_id": "e60494b79589", "slot": "gh/alice/1", "tree": "1d9cfc60d31f653d939590e6cee7383d2ef57bee", "text": "8581427238", "from_tree": "5ba9c8c2e1ae7e12e96abb48b2b32d22142deecf", "from_text": "8581427238", "opens": false, "branch": "refs/heads/topic", "title": "A", "author": "338751fe08"}], "stacks": {"refs/heads/topic": [1]}, "moves": [{"command": "submit", "time": 1798604590, "ref": "refs/heads/topic", "old": "8bca1eefcfc8aeeebfbe4830518f81fe694a916e", "new": "e4c82ece321ff6e2dc82c995ea25988075852f89"}, {"command": "submit", "time": 1798604590, "ref": "refs/heads/topic", "old": "e4c82ece321ff6e2dc82c995ea25988075852f89", "new": "92ed90479bffcad593a23eaa2a542c538b1dc220"}]}'
  README.md: |
    # kernels

    GPU and TPU kernels.
  a.txt: |
    second
commits:
  10c898fade1b6bd715289cfef18dda211e65e0f5: |
    tree 27fabc06107791527275d49649145c2a421b39bf
    parent 7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    First version (base update)

    [ghstack-poisoned]

    Stacktool-Change: v1 id=e60494b79589
  7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4: |
    tree 27fabc06107791527275d49649145c2a421b39bf
    author Carol <carol@example.com> 1700000000 +0000
    committer Carol <carol@example.com> 1700000000 +0000

    Start the kernel library
  ebf31a9ee5d37a62dfe7cfac9340bbfa9c8edd90: |
    tree 1d9cfc60d31f653d939590e6cee7383d2ef57bee
    parent 6eec133db5cfcebadd0976eb397eb68ec6550971
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    Update

    [ghstack-poisoned]

    Stacktool-Change: v1 id=e60494b79589
  6eec133db5cfcebadd0976eb397eb68ec6550971: |
    tree 5ba9c8c2e1ae7e12e96abb48b2b32d22142deecf
    parent 10c898fade1b6bd715289cfef18dda211e65e0f5
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    First version

    [ghstack-poisoned]

    Stacktool-Change: v1 id=e60494b79589
  a8c198115be192de84eb15da09f211773b26dd55: |
    tree 1d9cfc60d31f653d939590e6cee7383d2ef57bee
    parent 7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    A

    About A.

    ghstack-source-id: 1d9cfc60d31f653d939590e6cee7383d2ef57bee
    Pull-Request: https://127.0.0.1:33487/acme/kernels/pull/1
    Stacktool-Change: v1 id=e60494b79589 at=gh/alice/1 text=8581427238 on=27fabc0610
  e4c82ece321ff6e2dc82c995ea25988075852f89: |
    tree 5ba9c8c2e1ae7e12e96abb48b2b32d22142deecf
    parent 7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    A

    About A.

    ghstack-source-id: 5ba9c8c2e1ae7e12e96abb48b2b32d22142deecf
    Stacktool-Change: v1 id=e60494b79589 at=gh/alice/1 text=8581427238 on=27fabc0610
  8782cd8d148b1096ed31d52d70b87f6829d2927e: |
    tree 1d9cfc60d31f653d939590e6cee7383d2ef57bee
    parent 7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    A

    About A.

    ghstack-source-id: 5ba9c8c2e1ae7e12e96abb48b2b32d22142deecf
    Pull-Request: https://127.0.0.1:33487/acme/kernels/pull/1
    Stacktool-Change: v1 id=e60494b79589 at=gh/alice/1 text=8581427238 on=27fabc0610
  92ed90479bffcad593a23eaa2a542c538b1dc220: |
    tree 5ba9c8c2e1ae7e12e96abb48b2b32d22142deecf
    parent 7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    A

    About A.

    ghstack-source-id: 5ba9c8c2e1ae7e12e96abb48b2b32d22142deecf
    Pull-Request: https://127.0.0.1:33487/acme/kernels/pull/1
    Stacktool-Change: v1 id=e60494b79589 at=gh/alice/1 text=8581427238 on=27fabc0610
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
  1d9cfc60d31f653d939590e6cee7383d2ef57bee: |
    100644 blob a062091dc5b6c78551203ba1039531be54532b58	README.md
    100644 blob e019be006cf33489e2d0177a3837a2384eddebc5	a.txt
  5ba9c8c2e1ae7e12e96abb48b2b32d22142deecf: |
    100644 blob a062091dc5b6c78551203ba1039531be54532b58	README.md
    100644 blob 78981922613b2afb6025042ff6bd878ac1994e85	a.txt
blobs:
  a062091dc5b6c78551203ba1039531be54532b58: |
    # kernels

    GPU and TPU kernels.
  e019be006cf33489e2d0177a3837a2384eddebc5: |
    second
  78981922613b2afb6025042ff6bd878ac1994e85: |
    a
