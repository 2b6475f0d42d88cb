host: 127.0.0.1:33487
recorded_at: 1798604593
remote_refs:
  refs/heads/main: b89cd4312076473c1bcd7d56a69835068ad7424f
local_refs:
  refs/heads/main: 7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4
  refs/heads/topic: 8bca1eefcfc8aeeebfbe4830518f81fe694a916e
  refs/remotes/origin/main: b89cd4312076473c1bcd7d56a69835068ad7424f
head: refs/heads/topic
index: |
  100644 463a74e065be456f60454f559d7b8d9cd1f632be 0	README.md
  100644 78981922613b2afb6025042ff6bd878ac1994e85 0	a.txt
files:
  .git/stacktool-move.json: '{"version": 1, "entry": ["rebase", 1798604593, "refs/heads/topic", "8bca1eefcfc8aeeebfbe4830518f81fe694a916e", "2970da84aac2969a005b14e39a553444c70d8a1f", null, null, null, null], "files": true}'
  README.md: |
    Newer
  a.txt: |
    a
commits:
  b89cd4312076473c1bcd7d56a69835068ad7424f: |-
    tree 3e512bd0e75401f5373da9830c4d6c0e5d85378b
    parent 7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4
    author Bob <bob@example.com> 1735689600 +0000
    committer Bob <bob@example.com> 1735689600 +0000

    Newer
  7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4: |
    tree 27fabc06107791527275d49649145c2a421b39bf
    author Carol <carol@example.com> 1700000000 +0000
    committer Carol <carol@example.com> 1700000000 +0000

    Start the kernel library
  8bca1eefcfc8aeeebfbe4830518f81fe694a916e: |
    tree 5ba9c8c2e1ae7e12e96abb48b2b32d22142deecf
    parent 7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    A

    About A.
  2970da84aac2969a005b14e39a553444c70d8a1f: |
    tree 13882ee86452a870dc0b2b9d97864b3917810488
    parent b89cd4312076473c1bcd7d56a69835068ad7424f
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    A

    About A.
trees:
  3e512bd0e75401f5373da9830c4d6c0e5d85378b: |
    100644 blob 463a74e065be456f60454f559d7b8d9cd1f632be	README.md
  27fabc06107791527275d49649145c2a421b39bf: |
    100644 blob a062091dc5b6c78551203ba1039531be54532b58	README.md
  5ba9c8c2e1ae7e12e96abb48b2b32d22142deecf: |
    100644 blob a062091dc5b6c78551203ba1039531be54532b58	README.md
    100644 blob 78981922613b2afb6025042ff6bd878ac1994e85	a.txt
  13882ee86452a870dc0b2b9d97864b3917810488: |
    100644 blob 463a74e065be456f60454f559d7b8d9cd1f632be	README.md
    100644 blob 78981922613b2afb6025042ff6bd878ac1994e85	a.txt
blobs:
  463a74e065be456f60454f559d7b8d9cd1f632be: |
    Newer
  a062091dc5b6c78551203ba1039531be54532b58: |
    # kernels

    GPU and TPU kernels.
  78981922613b2afb6025042ff6bd878ac1994e85: |
    a
