# docs/containers.md has the steps, which make the Secrets poold-database and poold-node.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [servers.yaml, nodes.yaml, autoscaler.yaml]

# Where you have pushed the image that docker/Dockerfile builds.
images:
  - name: poold
    newName: registry.example.com/poold
    newTag: latest

configMapGenerator:
  - name: poold
    files: [poold.toml, node.toml]
    # So that running pods see a change, and a reload applies it.
    options: { disableNameSuffixHash: true }
