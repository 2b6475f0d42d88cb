host: 127.0.0.1:33487
recorded_at: 1798604594
remote_refs:
  refs/heads/gh/alice/1/base: 8764b9f85bc8472b31d1c4955e4bd06cd320a3af
  refs/heads/gh/alice/1/head: 0a8414295eb1e1f5d1dacc64ece7c4ff93490844
  refs/heads/gh/alice/1/orig: e341d42f11cf355d8b90755f341ff4b526a9fa5b
  refs/heads/gh/alice/2/base: b9d8ddb18a2dfe83dd18a17d216a79fc1187c2a1
  refs/heads/gh/alice/2/head: 396f2f4d6ba8620a37db3be0b65d05709f86b567
  refs/heads/gh/alice/2/orig: fabed10746c7ed7a0556f3b3db4c7420e13eeb87
  refs/heads/main: 7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4
pulls:
- title: A
  head: gh/alice/1/head
  base: gh/alice/1/base
  body: |
    Stack from stacktool (oldest at bottom):
    * #2
    * __->__ #1

    <!-- stacktool v1 title=559aead082 text=4a69a6ed58 source=a23844dd349f0556ed1a0c0bb8659f13fb89422d -->

    About A.
  comments: []
- title: B
  head: gh/alice/2/head
  base: gh/alice/2/base
  body: |
    Stack from stacktool (oldest at bottom):
    * __->__ #2
    * #1

    <!-- stacktool v1 title=df7e70e502 text=942e81dfd7 source=01cfb3e905200f0f1f05afdadb1e3cf0b200897e -->

    About B.
  comments: []
local_refs:
  refs/heads/main: 7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4
  refs/heads/topic: f33a9c1c5f3f8a497d70cca04bc0e089c81bc9a6
  refs/remotes/origin/gh/alice/1/base: 8764b9f85bc8472b31d1c4955e4bd06cd320a3af
  refs/remotes/origin/gh/alice/1/head: 0a8414295eb1e1f5d1dacc64ece7c4ff93490844
  refs/remotes/origin/gh/alice/1/orig: e341d42f11cf355d8b90755f341ff4b526a9fa5b
  refs/remotes/origin/gh/alice/2/base: b9d8ddb18a2dfe83dd18a17d216a79fc1187c2a1
  refs/remotes/origin/gh/alice/2/head: 396f2f4d6ba8620a37db3be0b65d05709f86b567
  refs/remotes/origin/gh/alice/2/orig: fabed10746c7ed7a0556f3b3db4c7420e13eeb87
  refs/remotes/origin/main: 7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4
head: refs/heads/topic
index: |
  100644 a062091dc5b6c78551203ba1039531be54532b58 0	README.md
  100644 78981922613b2afb6025042ff6bd878ac1994e85 1	a.txt
  100644 351be5bf6e17c59ea560546d69654115ecb2fd8d 2	a.txt
  100644 950b81b7eee953d050aa05a641f8e056c85dd1bd 3	a.txt
  100644 61780798228d17af2d34fce4cfbdf35556832472 0	b.txt
files:
  .git/stacktool/cache.json: '{"version": 1, "repo": "127.0.0.1:33487/acme/kernels", "trunk": "main", "names": ["127.0.0.1:33487/acme/kernels"]}'
  .git/stacktool/journal.json: '{"version": 1, "attempts": [], "stacks": {"refs/heads/topic": [1, 2]}, "moves": [{"command": "submit", "time": 1798604593, "ref": "refs/heads/topic", "old": "6889daf63334fef682894b34fc3a498fd19230a3", "new": "01cfb3e905200f0f1f05afdadb1e3cf0b200897e"}, {"command": "submit", "time": 1798604593, "ref": "refs/heads/topic", "old": "01cfb3e905200f0f1f05afdadb1e3cf0b200897e", "new": "fabed10746c7ed7a0556f3b3db4c7420e13eeb87"}]}'
  .git/stacktool-pull.json: '{"version": 1, "plan": {"head": "f33a9c1c5f3f8a497d70cca04bc0e089c81bc9a6", "ref": "refs/heads/topic", "trunk": "7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4", "base": "7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4", "layers": [{"commit": "8c24a5e7c2e14176dc6db366135c8955e30ebd46", "parent_tree": "27fabc06107791527275d49649145c2a421b39bf", "summary": {"commit": "8c24a5e7c2e14176dc6db366135c8955e30ebd46", "title": "A", "pr": 1, "url": "https://127.0.0.1:33487/acme/kernels/pull/1", "head": "gh/alice/1/head", "base": "gh/alice/1/base", "revision": null}, "action": "pulled", "reason": "1 commit by Bob", "updates": [["27fabc06107791527275d49649145c2a421b39bf", "5ba9c8c2e1ae7e12e96abb48b2b32d22142deecf", "27fabc06107791527275d49649145c2a421b39bf", "6425a929bc732ee43d855b2c521699203c17aaf9"]], "message": "A\n\nAbout A.\n\nCo-authored-by: Bob <bob@example.com>\nghstack-source-id: 5ba9c8c2e1ae7e12e96abb48b2b32d22142deecf\nPull-Request: https://127.0.0.1:33487/acme/kernels/pull/1\nStacktool-Change:
    v1 id=9813bc2c25aa at=gh/alice/1 text=8581427238 on=27fabc0610 pulled=0a8414295eb1\n", "authored_like": "8c24a5e7c2e14176dc6db366135c8955e30ebd46", "twin": null}, {"commit": "f33a9c1c5f3f8a497d70cca04bc0e089c81bc9a6", "parent_tree": "e12581eb5cfb1d2314c99e1bb83fe39133ea1a29", "summary": {"commit": "f33a9c1c5f3f8a497d70cca04bc0e089c81bc9a6", "title": "B", "pr": 2, "url": "https://127.0.0.1:33487/acme/kernels/pull/2", "head": "gh/alice/2/head", "base": "gh/alice/2/base", "revision": null}, "action": null, "reason": null, "updates": [], "message": null, "authored_like": null, "twin": null}], "notes": []}, "settled": {}, "sides": "5ba9c8c2e1ae7e12e96abb48b2b32d22142deecf e12581eb5cfb1d2314c99e1bb83fe39133ea1a29 6425a929bc732ee43d855b2c521699203c17aaf9", "merged": "1d1fad946208b5544d15ca9a0c781f4fe5c14b75", "paths": ["a.txt"], "is_written": true}'
  README.md: |
    # kernels

    GPU and TPU kernels.
  a.txt: |
    <<<<<<< yours
    mine
    =======
    theirs
    >>>>>>> theirs
  b.txt: |
    b
commits:
  8764b9f85bc8472b31d1c4955e4bd06cd320a3af: |
    tree 27fabc06107791527275d49649145c2a421b39bf
    parent 7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    First version (base update)

    [ghstack-poisoned]

    Stacktool-Change: v1 id=9813bc2c25aa
  7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4: |
    tree 27fabc06107791527275d49649145c2a421b39bf
    author Carol <carol@example.com> 1700000000 +0000
    committer Carol <carol@example.com> 1700000000 +0000

    Start the kernel library
  0a8414295eb1e1f5d1dacc64ece7c4ff93490844: |-
    tree 6425a929bc732ee43d855b2c521699203c17aaf9
    parent 37d2d4529daf769bae9a8a537fc49a1c6c8a1708
    author Bob <bob@example.com> 1735689600 +0000
    committer Bob <bob@example.com> 1735689600 +0000

    Fix
  37d2d4529daf769bae9a8a537fc49a1c6c8a1708: |
    tree 5ba9c8c2e1ae7e12e96abb48b2b32d22142deecf
    parent 8764b9f85bc8472b31d1c4955e4bd06cd320a3af
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    First version

    [ghstack-poisoned]

    Stacktool-Change: v1 id=9813bc2c25aa
  e341d42f11cf355d8b90755f341ff4b526a9fa5b: |
    tree 5ba9c8c2e1ae7e12e96abb48b2b32d22142deecf
    parent 7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    A

    About A.

    ghstack-source-id: 5ba9c8c2e1ae7e12e96abb48b2b32d22142deecf
    Pull-Request: https://127.0.0.1:33487/acme/kernels/pull/1
    Stacktool-Change: v1 id=9813bc2c25aa at=gh/alice/1 text=8581427238 on=27fabc0610
  b9d8ddb18a2dfe83dd18a17d216a79fc1187c2a1: |
    tree 5ba9c8c2e1ae7e12e96abb48b2b32d22142deecf
    parent 7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    First version (base update)

    [ghstack-poisoned]

    Stacktool-Change: v1 id=f43c4b98fe31
  396f2f4d6ba8620a37db3be0b65d05709f86b567: |
    tree 25468e2ac1034551385cfdafc9b0a8c8ba47baa2
    parent b9d8ddb18a2dfe83dd18a17d216a79fc1187c2a1
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    First version

    [ghstack-poisoned]

    Stacktool-Change: v1 id=f43c4b98fe31
  fabed10746c7ed7a0556f3b3db4c7420e13eeb87: |
    tree 25468e2ac1034551385cfdafc9b0a8c8ba47baa2
    parent e341d42f11cf355d8b90755f341ff4b526a9fa5b
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    B

    About B.

    ghstack-source-id: 25468e2ac1034551385cfdafc9b0a8c8ba47baa2
    Pull-Request: https://127.0.0.1:33487/acme/kernels/pull/2
    Stacktool-Change: v1 id=f43c4b98fe31 at=gh/alice/2 text=9f8d1e2009 on=5ba9c8c2e1
  a23844dd349f0556ed1a0c0bb8659f13fb89422d: |
    tree 5ba9c8c2e1ae7e12e96abb48b2b32d22142deecf
    parent 7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    A

    About A.

    ghstack-source-id: 5ba9c8c2e1ae7e12e96abb48b2b32d22142deecf
    Stacktool-Change: v1 id=9813bc2c25aa at=gh/alice/1 text=8581427238 on=27fabc0610
  01cfb3e905200f0f1f05afdadb1e3cf0b200897e: |
    tree 25468e2ac1034551385cfdafc9b0a8c8ba47baa2
    parent a23844dd349f0556ed1a0c0bb8659f13fb89422d
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    B

    About B.

    ghstack-source-id: 25468e2ac1034551385cfdafc9b0a8c8ba47baa2
    Stacktool-Change: v1 id=f43c4b98fe31 at=gh/alice/2 text=9f8d1e2009 on=5ba9c8c2e1
  f33a9c1c5f3f8a497d70cca04bc0e089c81bc9a6: |
    tree 15f77275f7bb6ec942a733709d44ff9be11ddae6
    parent 8c24a5e7c2e14176dc6db366135c8955e30ebd46
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    B

    About B.

    ghstack-source-id: 25468e2ac1034551385cfdafc9b0a8c8ba47baa2
    Pull-Request: https://127.0.0.1:33487/acme/kernels/pull/2
    Stacktool-Change: v1 id=f43c4b98fe31 at=gh/alice/2 text=9f8d1e2009 on=5ba9c8c2e1
  8c24a5e7c2e14176dc6db366135c8955e30ebd46: |
    tree e12581eb5cfb1d2314c99e1bb83fe39133ea1a29
    parent 7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    A

    About A.

    ghstack-source-id: 5ba9c8c2e1ae7e12e96abb48b2b32d22142deecf
    Pull-Request: https://127.0.0.1:33487/acme/kernels/pull/1
    Stacktool-Change: v1 id=9813bc2c25aa at=gh/alice/1 text=8581427238 on=27fabc0610
  6889daf63334fef682894b34fc3a498fd19230a3: |
    tree 25468e2ac1034551385cfdafc9b0a8c8ba47baa2
    parent 8bca1eefcfc8aeeebfbe4830518f81fe694a916e
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    B

    About B.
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
  6425a929bc732ee43d855b2c521699203c17aaf9: |
    100644 blob a062091dc5b6c78551203ba1039531be54532b58	README.md
    100644 blob 950b81b7eee953d050aa05a641f8e056c85dd1bd	a.txt
  5ba9c8c2e1ae7e12e96abb48b2b32d22142deecf: |
    100644 blob a062091dc5b6c78551203ba1039531be54532b58	README.md
    100644 blob 78981922613b2afb6025042ff6bd878ac1994e85	a.txt
  25468e2ac1034551385cfdafc9b0a8c8ba47baa2: |
    100644 blob a062091dc5b6c78551203ba1039531be54532b58	README.md
    100644 blob 78981922613b2afb6025042ff6bd878ac1994e85	a.txt
    100644 blob 61780798228d17af2d34fce4cfbdf35556832472	b.txt
  15f77275f7bb6ec942a733709d44ff9be11ddae6: |
    100644 blob a062091dc5b6c78551203ba1039531be54532b58	README.md
    100644 blob 351be5bf6e17c59ea560546d69654115ecb2fd8d	a.txt
    100644 blob 61780798228d17af2d34fce4cfbdf35556832472	b.txt
  e12581eb5cfb1d2314c99e1bb83fe39133ea1a29: |
    100644 blob a062091dc5b6c78551203ba1039531be54532b58	README.md
    100644 blob 351be5bf6e17c59ea560546d69654115ecb2fd8d	a.txt
  1d1fad946208b5544d15ca9a0c781f4fe5c14b75: |
    100644 blob a062091dc5b6c78551203ba1039531be54532b58	README.md
    100644 blob 80589e975ee3ba2d55deb7aeb100c848949a8f22	a.txt
blobs:
  a062091dc5b6c78551203ba1039531be54532b58: |
    # kernels

    GPU and TPU kernels.
  950b81b7eee953d050aa05a641f8e056c85dd1bd: |
    theirs
  78981922613b2afb6025042ff6bd878ac1994e85: |
    a
  61780798228d17af2d34fce4cfbdf35556832472: |
    b
  351be5bf6e17c59ea560546d69654115ecb2fd8d: |
    mine
  80589e975ee3ba2d55deb7aeb100c848949a8f22: |
    <<<<<<< yours
    mine
    =======
    theirs
    >>>>>>> theirs
