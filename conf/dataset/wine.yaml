name: wine
title: Wine
bundled: load_wine
