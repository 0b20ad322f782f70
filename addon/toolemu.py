from toolemu.proxy.addon import ADDON

addons = [ADDON]
