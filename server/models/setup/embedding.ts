// Decides which model embeds, and fetches it when it is not there.
import { listInstalled, modelFacts, sameModel, type ModelFacts } from '../ollama/catalog.ts'
import { reasonOf } from '../failures.ts'
import { EMBEDDER_ON_GPU_BYTES } from '../machine/sizing.ts'
import { ModelAbsent, type Site } from './choose.ts'
import { SetupError } from './context.ts'
import type { Hardware } from './hardware.ts'
import { parseHubName } from './hub.ts'
import { hubSource, importInto, STAGING_TAG } from './import.ts'
import { pull } from './pull.ts'

const FALLBACK_EMBEDDER = 'sentence-transformers/all-MiniLM-L6-v2'

const FIX = 'Name another in THREADSMITH_EMBEDDING_MODEL, or set that to none. Search by words works without one.'

function defaultEmbedder({ gpuBytes }: Pick<Hardware, 'gpuBytes'>): string {
  return gpuBytes >= EMBEDDER_ON_GPU_BYTES ? 'qwen3-embedding:0.6b' : 'all-minilm:22m'
}

async function installed({ store, context, hardware }: Site): Promise<ModelFacts | undefined> {
  const named = context.settings.embeddingModel
  const hub = parseHubName(named ?? FALLBACK_EMBEDDER)
  const wanted = [named ?? defaultEmbedder(hardware), ...(hub ? [hubSource(hub).name] : [])]
  const listed = ((await listInstalled(store.connection)) ?? []).filter(({ hosted }) => !hosted)
  // In a fixed order: a change of model means that everything is embedded again.
  const others = named ? [] : listed.map(({ name }) => name).sort()
  for (const name of [...wanted, ...others.filter((other) => !other.endsWith(STAGING_TAG))]) {
    const facts = await modelFacts(store.connection, name)
    // Every project is indexed, also those that may use no hosted model.
    if (facts?.hosted) throw new SetupError(`${name} is a hosted model, and those never embed.`, FIX)
    if (facts?.embeds) return { ...facts, digest: listed.find((model) => sameModel(model.name, name))?.digest }
    // Ollama would answer with vectors all the same, and they would be poor ones.
    if (facts && named) throw new SetupError(`${named} is not an embedding model.`, FIX)
  }
  return undefined
}

export async function embeddingModel(site: Site, mayFetch: boolean): Promise<ModelFacts> {
  const { context, store, hardware } = site
  const named = context.settings.embeddingModel
  const absent = named ? `The embedding model ${named} is not installed` : 'No embedding model is installed'
  let facts = await installed(site)
  if (!facts && mayFetch) {
    const hub = parseHubName(named ?? FALLBACK_EMBEDDER)
    try {
      await pull(context, store.connection, named ?? defaultEmbedder(hardware)).catch((error: unknown) => {
        if (!hub || context.signal.aborted) throw error
        return importInto(context, store, { ...hubSource(hub), embeds: true })
      })
    } catch (error) {
      const reason = error instanceof SetupError ? error.detail : `${reasonOf(error)}.`
      throw new SetupError(`${absent}, and the download failed: ${reason}`, FIX)
    }
    facts = await installed(site)
  }
  if (!facts) throw new ModelAbsent(`${absent}.`, FIX)
  return facts
}
