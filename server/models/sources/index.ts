import type { Source } from '../backend.ts'
import { alternatives } from '../routing.ts'
import type { Surroundings } from '../setup/context.ts'
import { createKeeper } from '../setup/keeper.ts'
import type { StoreOptions } from '../setup/store.ts'
import type { ModelSettings } from '../types.ts'
import { geminiSource, isGemini } from './gemini.ts'
import { machineSource } from './machine.ts'
import { ollamaSource } from './ollama.ts'
import { remoteSource } from './remote.ts'

/** The settings of this machine's Ollama or of `OLLAMA_HOST`. Undefined when neither is to be used. */
export function storeSettings(settings: ModelSettings): ModelSettings | undefined {
  const { backends = [], ollamaHost, gemini } = settings
  const named = alternatives(settings.model)
  const model = named.find((name) => !gemini || !isGemini(name))
  const elsewhere = backends.length > 0 || (named.length > 0 && !model)
  return elsewhere && !ollamaHost && !backends.includes('local') ? undefined : { ...settings, model }
}

export function remoteSources(settings: ModelSettings, surroundings: Surroundings): Source[] {
  const addresses = (settings.backends ?? []).filter((entry) => entry !== 'local')
  return [
    ...addresses
      .filter(({ hosted }) => !(hosted && settings.offline))
      .map((address) => remoteSource(address, settings, surroundings)),
    ...(settings.gemini ? [geminiSource(settings.gemini, settings)] : []),
  ]
}

/** In the order in which their default models count. */
export function createSources(
  settings: ModelSettings,
  surroundings: Surroundings,
  user: StoreOptions['user'],
): Source[] {
  if (settings.none) return []
  const own = storeSettings(settings)
  const keeper = own && createKeeper(own, surroundings, user)
  const first =
    keeper && (own.ollamaHost ? ollamaSource('ollama', keeper, own.slots) : machineSource(own, keeper, user))
  return [...(first ? [first] : []), ...remoteSources(settings, surroundings)]
}
