name: olivetti
title: Olivetti faces
openml:
  id: 41083
