// How many conversations of what length fit on a card beside a model's weights.

const GIB = 2 ** 30
/** From this size on, a card has room for the embedding model. On a smaller one it runs on the processor. */
export const EMBEDDER_ON_GPU_BYTES = 22 * GIB
/** The default embedding model's weights, its context, and a second process's share of the driver. */
const EMBEDDER_BYTES = 1.5 * GIB
/** The driver and the buffers for one batch. */
const RESERVE_BYTES = 1.25 * GIB
/** What a hybrid model's recurrent layers keep for each conversation, however long it is. */
const RECURRENT_BYTES = 0.15 * GIB
/** For a model that does not describe itself: a dense 32B model's, which is on the safe side. */
const UNKNOWN_VALUES_PER_TOKEN = 131_072
/** Ollama quietly keeps 16 bits where it cannot quantise its cache, so only llama-server is counted on for 8. */
const BYTES_PER_VALUE = { ollama: 2, 'llama-server': 34 / 32 }
const MOST_SLOTS = 25
const LEAST_WINDOW_TOKENS = 8_192
/** The architectures that Ollama runs one request at a time, whatever it is told. */
const ONE_SLOT = /^(qwen35(moe)?|qwen3next|qwen3vl(moe)?|mllama|lfm2(moe)?|nemotron_h.*)$/

export type Engine = keyof typeof BYTES_PER_VALUE
/** A GGUF file's metadata, with the architecture's prefix taken off its keys. */
export type Metadata = Record<string, unknown>

export interface Need {
  engine: Engine
  metadata: Metadata
  weightBytes: number
  windowTokens: number
  /** Someone set the context, so it is not shortened to fit. */
  windowIsFixed: boolean
  withEmbedder: boolean
}

export interface Size {
  slots: number
  windowTokens: number
  /** False when even one slot spills into the machine's memory. */
  fits: boolean
}

export function ollamaBatches(metadata: Metadata): boolean {
  return !ONE_SLOT.test(String(metadata.architecture))
}

/** Keys and values, in all the layers that attend. */
function valuesPerToken(metadata: Metadata): number {
  const number = (key: string): number | undefined => (typeof metadata[key] === 'number' && metadata[key]) || undefined
  const perLayer = metadata['attention.head_count_kv']
  const layers = (number('block_count') ?? NaN) / (number('full_attention_interval') ?? 1)
  const heads = Array.isArray(perLayer)
    ? perLayer.reduce((sum: number, count: number) => sum + count, 0)
    : Math.ceil(layers) * (number('attention.head_count_kv') ?? number('attention.head_count') ?? NaN)
  const keyLength =
    number('attention.key_length') ?? (number('embedding_length') ?? NaN) / (number('attention.head_count') ?? NaN)
  return heads * (keyLength + (number('attention.value_length') ?? keyLength)) || UNKNOWN_VALUES_PER_TOKEN
}

export function sizeFor(cardBytes: number, need: Need): Size {
  const embedderBytes = need.withEmbedder && cardBytes >= EMBEDDER_ON_GPU_BYTES ? EMBEDDER_BYTES : 0
  const freeBytes = cardBytes - need.weightBytes - RESERVE_BYTES - embedderBytes
  const tokenBytes = valuesPerToken(need.metadata) * BYTES_PER_VALUE[need.engine]
  const stateBytes = 'ssm.state_size' in need.metadata ? RECURRENT_BYTES : 0
  const most = need.engine === 'ollama' && !ollamaBatches(need.metadata) ? 1 : MOST_SLOTS

  for (let windowTokens = need.windowTokens; ; windowTokens = Math.floor(windowTokens / 2)) {
    const slots = Math.floor(freeBytes / (windowTokens * tokenBytes + stateBytes))
    if (slots >= 1) return { slots: Math.min(slots, most), windowTokens, fits: true }
    if (need.windowIsFixed || windowTokens / 2 < LEAST_WINDOW_TOKENS)
      return { slots: 1, windowTokens: need.windowTokens, fits: false }
  }
}
