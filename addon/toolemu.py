from toolemu.proxy.loading import load_addons

addons = load_addons()
