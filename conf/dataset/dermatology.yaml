name: dermatology
title: Derm.
drop_incomplete: true
pinned:
  repository: AndLen/gpmallt
  commit: b7260066011eef17e4b31a848f9df57007a90750
  files:
    - path: datasets/dermatology.data
      sha256: 107950a85fae85a80ea1440700dab852a94e5d158b8f02ba52224210910c466e
  columns:
    [erythema, scaling, definite_borders, itching, koebner_phenomenon, polygonal_papules,
     follicular_papules, oral_mucosal_involvement, knee_and_elbow_involvement, scalp_involvement,
     family_history, melanin_incontinence, eosinophils_in_the_infiltrate, PNL_infiltrate,
     fibrosis_of_the_papillary_dermis, exocytosis, acanthosis, hyperkeratosis, parakeratosis,
     clubbing_of_the_rete_ridges, elongation_of_the_rete_ridges,
     thinning_of_the_suprapapillary_epidermis, spongiform_pustule, munro_microabcess,
     focal_hypergranulosis, disappearance_of_the_granular_layer,
     vacuolisation_and_damage_of_basal_layer, spongiosis, saw-tooth_appearance_of_retes,
     follicular_horn_plug, perifollicular_parakeratosis, inflammatory_monoluclear_inflitrate,
     band-like_infiltrate, Age]
openml:
  id: 35
