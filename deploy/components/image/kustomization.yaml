# The one image of every role. Dask needs the same versions everywhere, so avoid a moving tag.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
images:
  - {name: daskmlp, newName: daskmlp, newTag: 0.2.0}
