from provider_lib.components.program import deploy_manifest

deploy_manifest()
