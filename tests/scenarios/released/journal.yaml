host: 127.0.0.1:33487
recorded_at: 1798604590
remote_refs:
  refs/heads/main: b89cd4312076473c1bcd7d56a69835068ad7424f
local_refs:
  refs/heads/main: 7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4
  refs/heads/topic: 2a7604e92f7875a01ed55554d5116bda5e27b6e4
  refs/remotes/origin/main: b89cd4312076473c1bcd7d56a69835068ad7424f
head: refs/heads/topic
index: |
  100644 463a74e065be456f60454f559d7b8d9cd1f632be 0	README.md
  100644 3e757656cf36eca53338e520d134963a44f793f8 0	a.txt
files:
  .git/stacktool/journal.json: '{"version": 1, "attempts": [], "stacks": {}, "moves": [{"command": "rebase", "time": 1798604589, "ref": "refs/heads/topic", "old": "8bca1eefcfc8aeeebfbe4830518f81fe694a916e", "new": "2970da84aac2969a005b14e39a553444c70d8a1f"}, {"command": "amend", "time": 1798604590, "ref": "refs/heads/topic", "old": "2970da84aac2969a005b14e39a553444c70d8a1f", "new": "2a7604e92f7875a01ed55554d5116bda5e27b6e4"}, {"command": "amend", "time": 1798604590, "ref": "refs/heads/topic", "old": "2a7604e92f7875a01ed55554d5116bda5e27b6e4", "new": "7dcb38de5ae6accfa7429fc8857d7b4155958c4c"}, {"command": "undo", "time": 1798604590, "ref": "refs/heads/topic", "old": "7dcb38de5ae6accfa7429fc8857d7b4155958c4c", "new": "2a7604e92f7875a01ed55554d5116bda5e27b6e4", "undoes": "amend 1798604590 2a7604e92f7875a01ed55554d5116bda5e27b6e4"}]}'
  README.md: |
    Newer
  a.txt: |
    new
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
  2a7604e92f7875a01ed55554d5116bda5e27b6e4: |
    tree 7b4adc123fc4e0baab51b6a489435b792436b208
    parent b89cd4312076473c1bcd7d56a69835068ad7424f
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    A

    About A.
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
  7dcb38de5ae6accfa7429fc8857d7b4155958c4c: |
    tree 7b4adc123fc4e0baab51b6a489435b792436b208
    parent b89cd4312076473c1bcd7d56a69835068ad7424f
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    Mistake
trees:
  3e512bd0e75401f5373da9830c4d6c0e5d85378b: |
    100644 blob 463a74e065be456f60454f559d7b8d9cd1f632be	README.md
  27fabc06107791527275d49649145c2a421b39bf: |
    100644 blob a062091dc5b6c78551203ba1039531be54532b58	README.md
  7b4adc123fc4e0baab51b6a489435b792436b208: |
    100644 blob 463a74e065be456f60454f559d7b8d9cd1f632be	README.md
    100644 blob 3e757656cf36eca53338e520d134963a44f793f8	a.txt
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
  3e757656cf36eca53338e520d134963a44f793f8: |
    new
  78981922613b2afb6025042ff6bd878ac1994e85: |
    a
