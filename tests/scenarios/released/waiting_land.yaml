host: 127.0.0.1:41249
recorded_at: 1798604700
remote_refs:
  refs/heads/gh/alice/1/base: caabe3eae39523c6ae60e957bbaa090f8c0f84a5
  refs/heads/gh/alice/1/head: ca87647c550adc45667288bd22af9db579ef7d98
  refs/heads/gh/alice/1/orig: aed7fabac86147b71cf48321354a0f89636d0bfd
  refs/heads/gh/alice/2/base: bee5d5b1fb50c1b0e7639b64da8a85e6ab10064b
  refs/heads/gh/alice/2/head: d8150726e74aa0d32e3edc1e9b3055d09381c8ae
  refs/heads/gh/alice/2/orig: 886494719239c1224825e709b37d94ae7f1ed366
  refs/heads/main: 7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4
  refs/stacktool/bot/wishes/2: ecada1fb73f0c5d894ea3edd2d0b918a6fb7b74e
pulls:
- title: A
  head: gh/alice/1/head
  base: gh/alice/1/base
  body: |
    Stack from stacktool (oldest at bottom):
    * #2
    * __->__ #1

    <!-- stacktool v1 title=559aead082 text=4a69a6ed58 source=fc1f824f02e3ded214b139e419cab1e88eaa1626 -->

    About A.
  comments: []
- title: B
  head: gh/alice/2/head
  base: gh/alice/2/base
  body: |
    Stack from stacktool (oldest at bottom):
    * __->__ #2
    * #1

    <!-- stacktool v1 title=df7e70e502 text=942e81dfd7 source=4dbbfb8f3f8ee8e6bfeba57e7688975aeb2ec469 -->

    About B.
  comments:
  - id: 1013
    node_id: IC_c2FuZGJveDoxMDEz
    login: alice
    body: '@stackbot land -i'
  - id: 1015
    node_id: IC_c2FuZGJveDoxMDE1
    login: stackbot
    body: |-
      <!-- stacktool-reply v1 {"to":"IC_c2FuZGJveDoxMDEz","line":0,"state":"waiting","heads":{"1":"ca87647c550adc45667288bd22af9db579ef7d98","2":"d8150726e74aa0d32e3edc1e9b3055d09381c8ae"},"waived":{"2":["flaky"]},"trunk":"main"} -->
      ⏳ `@stackbot land -i` [from `alice`](https://127.0.0.1:41249/acme/kernels/pull/2#issuecomment-1013)

      I will land this on `main` as soon as it is ready.

      - #2 at d8150726e74aa0d32e3edc1e9b3055d09381c8ae
        - `needs 1 approval from someone with write access`
      - #1 at ca87647c550adc45667288bd22af9db579ef7d98
        - `needs 1 approval from someone with write access`

      A push cancels this, and so does `@stackbot cancel`.
statuses:
- commit: d8150726e74aa0d32e3edc1e9b3055d09381c8ae
  login: stackbot
  context: flaky
  state: failure
  description: null
local_refs:
  refs/heads/main: 7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4
  refs/heads/topic: 886494719239c1224825e709b37d94ae7f1ed366
  refs/remotes/origin/gh/alice/1/base: caabe3eae39523c6ae60e957bbaa090f8c0f84a5
  refs/remotes/origin/gh/alice/1/head: ca87647c550adc45667288bd22af9db579ef7d98
  refs/remotes/origin/gh/alice/1/orig: aed7fabac86147b71cf48321354a0f89636d0bfd
  refs/remotes/origin/gh/alice/2/base: bee5d5b1fb50c1b0e7639b64da8a85e6ab10064b
  refs/remotes/origin/gh/alice/2/head: d8150726e74aa0d32e3edc1e9b3055d09381c8ae
  refs/remotes/origin/gh/alice/2/orig: 886494719239c1224825e709b37d94ae7f1ed366
  refs/remotes/origin/main: 7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4
head: refs/heads/topic
index: |
  100644 a062091dc5b6c78551203ba1039531be54532b58 0	README.md
  100644 78981922613b2afb6025042ff6bd878ac1994e85 0	a.txt
  100644 61780798228d17af2d34fce4cfbdf35556832472 0	b.txt
files:
  .git/stacktool/cache.json: '{"version": 1, "repo": "127.0.0.1:41249/acme/kernels", "trunk": "main", "names": ["127.0.0.1:41249/acme/kernels"]}'
  .git/stacktool/journal.json: '{"version": 1, "attempts": [], "stacks": {"refs/heads/topic": [1, 2]}, "moves": [{"command": "submit", "time": 1798604698, "ref": "refs/heads/topic", "old": "6889daf63334fef682894b34fc3a498fd19230a3", "new": "4dbbfb8f3f8ee8e6bfeba57e7688975aeb2ec469"}, {"command": "submit", "time": 1798604698, "ref": "refs/heads/topic", "old": "4dbbfb8f3f8ee8e6bfeba57e7688975aeb2ec469", "new": "886494719239c1224825e709b37d94ae7f1ed366"}]}'
  README.md: |
    # kernels

    GPU and TPU kernels.
  a.txt: |
    a
  b.txt: |
    b
commits:
  caabe3eae39523c6ae60e957bbaa090f8c0f84a5: |
    tree 27fabc06107791527275d49649145c2a421b39bf
    parent 7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    First version (base update)

    [ghstack-poisoned]

    Stacktool-Change: v1 id=4dda1a712e94
  7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4: |
    tree 27fabc06107791527275d49649145c2a421b39bf
    author Carol <carol@example.com> 1700000000 +0000
    committer Carol <carol@example.com> 1700000000 +0000

    Start the kernel library
  ca87647c550adc45667288bd22af9db579ef7d98: |
    tree 5ba9c8c2e1ae7e12e96abb48b2b32d22142deecf
    parent caabe3eae39523c6ae60e957bbaa090f8c0f84a5
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    First version

    [ghstack-poisoned]

    Stacktool-Change: v1 id=4dda1a712e94
  aed7fabac86147b71cf48321354a0f89636d0bfd: |
    tree 5ba9c8c2e1ae7e12e96abb48b2b32d22142deecf
    parent 7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    A

    About A.

    ghstack-source-id: 5ba9c8c2e1ae7e12e96abb48b2b32d22142deecf
    Pull-Request: https://127.0.0.1:41249/acme/kernels/pull/1
    Stacktool-Change: v1 id=4dda1a712e94 at=gh/alice/1 text=8581427238 on=27fabc0610
  bee5d5b1fb50c1b0e7639b64da8a85e6ab10064b: |
    tree 5ba9c8c2e1ae7e12e96abb48b2b32d22142deecf
    parent 7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    First version (base update)

    [ghstack-poisoned]

    Stacktool-Change: v1 id=1c3ac02785fd
  d8150726e74aa0d32e3edc1e9b3055d09381c8ae: |
    tree 25468e2ac1034551385cfdafc9b0a8c8ba47baa2
    parent bee5d5b1fb50c1b0e7639b64da8a85e6ab10064b
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    First version

    [ghstack-poisoned]

    Stacktool-Change: v1 id=1c3ac02785fd
  886494719239c1224825e709b37d94ae7f1ed366: |
    tree 25468e2ac1034551385cfdafc9b0a8c8ba47baa2
    parent aed7fabac86147b71cf48321354a0f89636d0bfd
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    B

    About B.

    ghstack-source-id: 25468e2ac1034551385cfdafc9b0a8c8ba47baa2
    Pull-Request: https://127.0.0.1:41249/acme/kernels/pull/2
    Stacktool-Change: v1 id=1c3ac02785fd at=gh/alice/2 text=9f8d1e2009 on=5ba9c8c2e1
  ecada1fb73f0c5d894ea3edd2d0b918a6fb7b74e: |
    tree 4b825dc642cb6eb9a060e54bf8d69288fbee4904
    author stackbot <stackbot@users.noreply.127.0.0.1> 1735689600 +0000
    committer stackbot <stackbot@users.noreply.127.0.0.1> 1735689600 +0000

    stacktool bot wish

    {"version": 1, "pulls": [1, 2]}
  fc1f824f02e3ded214b139e419cab1e88eaa1626: |
    tree 5ba9c8c2e1ae7e12e96abb48b2b32d22142deecf
    parent 7f38e26388b4b9b89f1a6af8c62ad62f9b7b82e4
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    A

    About A.

    ghstack-source-id: 5ba9c8c2e1ae7e12e96abb48b2b32d22142deecf
    Stacktool-Change: v1 id=4dda1a712e94 at=gh/alice/1 text=8581427238 on=27fabc0610
  4dbbfb8f3f8ee8e6bfeba57e7688975aeb2ec469: |
    tree 25468e2ac1034551385cfdafc9b0a8c8ba47baa2
    parent fc1f824f02e3ded214b139e419cab1e88eaa1626
    author Alice <alice@example.com> 1735689600 +0000
    committer Alice <alice@example.com> 1735689600 +0000

    B

    About B.

    ghstack-source-id: 25468e2ac1034551385cfdafc9b0a8c8ba47baa2
    Stacktool-Change: v1 id=1c3ac02785fd at=gh/alice/2 text=9f8d1e2009 on=5ba9c8c2e1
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
  5ba9c8c2e1ae7e12e96abb48b2b32d22142deecf: |
    100644 blob a062091dc5b6c78551203ba1039531be54532b58	README.md
    100644 blob 78981922613b2afb6025042ff6bd878ac1994e85	a.txt
  25468e2ac1034551385cfdafc9b0a8c8ba47baa2: |
    100644 blob a062091dc5b6c78551203ba1039531be54532b58	README.md
    100644 blob 78981922613b2afb6025042ff6bd878ac1994e85	a.txt
    100644 blob 61780798228d17af2d34fce4cfbdf35556832472	b.txt
  4b825dc642cb6eb9a060e54bf8d69288fbee4904: ''
blobs:
  a062091dc5b6c78551203ba1039531be54532b58: |
    # kernels

    GPU and TPU kernels.
  78981922613b2afb6025042ff6bd878ac1994e85: |
    a
  61780798228d17af2d34fce4cfbdf35556832472: |
    b
