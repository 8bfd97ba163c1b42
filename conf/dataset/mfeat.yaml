name: mfeat
title: MFEAT
pinned:
  repository: mvlearn/mvlearn
  commit: 003dccea563926fca5d957f5bbf39c1494acfe94
  files:
    - path: mvlearn/datasets/UCImultifeature/mfeat-fac.csv
      sha256: fc9f88143a423f7cf9df6ce9a2afcdde23c1d4e3202e436e17447c09945da1ca
    - path: mvlearn/datasets/UCImultifeature/mfeat-fou.csv
      sha256: b517f89501eff177b4daf897d8f7e8eb6a5b0e5671f740e57cc1d768f6b969b3
    - path: mvlearn/datasets/UCImultifeature/mfeat-kar.csv
      sha256: 685544902516d302e92f84736cec34cb7268169b1f0dbba706dbd46dc76426df
    - path: mvlearn/datasets/UCImultifeature/mfeat-mor.csv
      sha256: 44c5c8cc7a06b3540947729c55f95dabd8bfc4eb422ccfecad625e769c2a99e8
    - path: mvlearn/datasets/UCImultifeature/mfeat-pix.csv
      sha256: 4aabd68ecf903736cabcaa1c8e4b32e62384c827ced972e540ac2580d1bd26bd
    - path: mvlearn/datasets/UCImultifeature/mfeat-zer.csv
      sha256: 9d89df4f793790fc318e0a598eaa06cea0fd5f22734731e1c3e53fda0c108ea9
  columns:
    - {patterns: ["fac_{}"], count: 216}
    - {patterns: ["fou_{}"], count: 76}
    - {patterns: ["kar_{}"], count: 64}
    - {patterns: ["mor_{}"], count: 6}
    - {patterns: ["pix_{}"], count: 240}
    - {patterns: ["zer_{}"], count: 47}
openml:
  views: {fac: 12, fou: 14, kar: 16, mor: 18, pix: 20, zer: 22}
