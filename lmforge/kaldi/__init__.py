"""GMM-HMM acoustic models, trained and searched by Kaldi's programs.

- `commands`, `archives`: run the programs, and read and write their tables.
- `features`, `vtln`: PLP and pitch, and vocal tract length normalisation.
- `lang`: the phones' numbers, HMMs and tree questions, and HCLG.
- `workspace`, `corpus`: the cached steps of training, and the speech that they read.
- `train`: the stages of training, in order. Start here.
- `likelihood`, `mmi`: its maximum-likelihood stages, and its discriminative one.
- `model`: a trained model, and its folder.
- `graph`, `decoder`: a build's first-pass graph for a model, and the search over it.
"""
