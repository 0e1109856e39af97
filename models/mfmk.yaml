sightline_kernel_model: 1
penalty: 200.0
offset: 1.0
degree: 2
sigmas:
- 1.0
- 1.0
