host: 127.0.0.1:33487
recorded_at: 1798604595
remote_refs:
  refs/heads/main: 3e676f33717ab75aa38c1af4587171ac0ba36262
local_refs:
  refs/heads/main: 7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4
  refs/heads/topic: 3e676f33717ab75aa38c1af4587171ac0ba36262
  refs/remotes/origin/main: 3e676f33717ab75aa38c1af4587171ac0ba36262
head: refs/heads/topic
index: |
  100644 a062091dc5b6c78551203ba1039531be54532b58 0	README.md
files:
  .git/stacktool-edit.json: '{"version": 1, "command": "revert", "head": "3e676f33717ab75aa38c1af4587171ac0ba36262", "parent": "3e676f33717ab75aa38c1af4587171ac0ba36262", "tree": "27fabc06107791527275d49649145c2a421b39bf", "author": null, "conflicts": [], "message": "Revert \"A\"\n\nHangs\n\nThis reverts commit 3e676f33717ab75aa38c1af4587171ac0ba36262.\n\nClass: nosignal\n\nOriginal Phabricator Diff: D100\n\nStacktool-Revert: v1 commit=3e676f33717ab75aa38c1af4587171ac0ba36262 revision=D100 class=nosignal hunks=1-2 of=2 left=0 seal=c841f72932\n", "edited_message": "Revert \"A\"\n\nHangs\n\nThe revert was edited by hand.\n\nThis reverts commit 3e676f33717ab75aa38c1af4587171ac0ba36262.\n\nClass: nosignal\n\nOriginal Phabricator Diff: D100\n\nStacktool-Revert: v1 commit=3e676f33717ab75aa38c1af4587171ac0ba36262 revision=D100 class=nosignal hunks=1-2 of=2 left=0\n", "partial_message": "Partial revert D100: A\n\nHangs\n\nThe revert was edited by hand.\n\nThis partially reverts commit 3e676f33717ab75aa38c1af4587171ac0ba36262.\n\nClass:
    nosignal\n\nOriginal Phabricator Diff: D100\n\nStacktool-Revert: v1 commit=3e676f33717ab75aa38c1af4587171ac0ba36262 revision=D100 class=nosignal hunks=1-2 of=2 left=1\n", "own_work": []}'
  README.md: |
    # kernels

    GPU and TPU kernels.
commits:
  3e676f33717ab75aa38c1af4587171ac0ba36262: |
    tree 25468e2ac1034551385cfdafc9b0a8c8ba47baa2
    parent 7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    A

    Differential Revision: D100
  7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4: |
    tree 27fabc06107791527275d49649145c2a421b39bf
    author Carol <carol@example.com> 1700000000 +0000
    committer Carol <carol@example.com> 1700000000 +0000

    Start the kernel library
trees:
  25468e2ac1034551385cfdafc9b0a8c8ba47baa2: |
    100644 blob a062091dc5b6c78551203ba1039531be54532b58	README.md
    100644 blob 78981922613b2afb6025042ff6bd878ac1994e85	a.txt
    100644 blob 61780798228d17af2d34fce4cfbdf35556832472	b.txt
  27fabc06107791527275d49649145c2a421b39bf: |
    100644 blob a062091dc5b6c78551203ba1039531be54532b58	README.md
blobs:
  a062091dc5b6c78551203ba1039531be54532b58: |
    # kernels

    GPU and TPU kernels.
  78981922613b2afb6025042ff6bd878ac1994e85: |
    a
  61780798228d17af2d34fce4cfbdf35556832472: |
    b
