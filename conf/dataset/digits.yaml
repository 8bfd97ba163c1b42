name: digits
title: Digits
bundled: load_digits
