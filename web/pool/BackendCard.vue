<script setup lang="ts">
import { computed } from 'vue'
import { size } from '../../server/protocol/format.ts'
import type { BackendView } from '../../server/protocol/pool.ts'
import { percent } from '../text/amounts.ts'
import type { Look } from '../text/labels.ts'
import AppIcon from '../ui/AppIcon.vue'

const MAX_PIPS = 32
const HEALTH: Record<BackendView['health'], Look> = {
  up: { label: 'Up', icon: 'passed', tone: 'good' },
  starting: { label: 'Starting', icon: 'spinner', tone: 'accent' },
  down: { label: 'Down', icon: 'failed', tone: 'bad' },
}

const { backend, rates } = defineProps<{ backend: BackendView; rates: number[]; namesWorker: boolean }>()
const health = computed(() => HEALTH[backend.health])
const pips = computed(() => Math.min(backend.slots, MAX_PIPS))
const place = computed(() => {
  const { gpu, provider } = backend
  if (gpu) return `GPU ${gpu.index} · ${gpu.name} · ${size(gpu.memoryBytes)}`
  return provider === 'gemini' ? 'Hosted' : 'Not pinned to a GPU'
})
const curve = computed(() => {
  const top = Math.max(1, ...rates)
  const points = rates.length > 1 ? rates : [rates[0] ?? 0, rates[0] ?? 0]
  return points.map((rate, index) => `${(100 * index) / (points.length - 1)},${39 - (36 * rate) / top}`).join(' ')
})
</script>

<template>
  <article class="card padded stack" :aria-label="backend.name">
    <div>
      <div class="row">
        <h2 class="clip">{{ backend.name }}</h2>
        <span class="grow muted small">{{ backend.provider === backend.name ? '' : backend.provider }}</span>
        <span class="badge" :class="health.tone"><AppIcon :name="health.icon" />{{ health.label }}</span>
      </div>
      <p class="muted small">{{ namesWorker ? `${backend.worker} · ${place}` : place }}</p>
    </div>
    <p v-if="backend.problem" class="callout bad">{{ backend.problem }}</p>
    <p class="row wrap small">
      <code v-if="backend.model">{{ backend.model }}</code>
      <span v-else class="muted">No model</span>
      <span v-if="backend.windowTokens" class="muted"
        >{{ backend.windowTokens.toLocaleString('en') }} tokens of context</span
      >
      <span v-for="role in backend.roles" :key="role" class="badge">{{ role }}</span>
    </p>
    <div class="pips" aria-hidden="true">
      <span v-for="pip in pips" :key="pip" :class="{ busy: pip <= Math.ceil((backend.busy * pips) / backend.slots) }" />
    </div>
    <dl>
      <div>
        <dt>Slots busy</dt>
        <dd>{{ backend.busy }} of {{ backend.slots }}</dd>
      </div>
      <div>
        <dt>Queue</dt>
        <dd>{{ backend.queue }}</dd>
      </div>
      <div>
        <dt>Tokens/s</dt>
        <dd>{{ backend.tokensPerSecond.toFixed(1) }}</dd>
      </div>
      <div title="The share of the last minute's prompt tokens that came from the cache, where the backend says">
        <dt>Cache reuse</dt>
        <dd>{{ backend.cacheReuse === null ? '–' : percent(backend.cacheReuse, 1) }}</dd>
      </div>
    </dl>
    <div class="stack tight trend">
      <svg viewBox="0 0 100 40" preserveAspectRatio="none" aria-hidden="true">
        <polygon :points="`0,40 ${curve} 100,40`" />
        <polyline :points="curve" />
      </svg>
      <p class="muted small">Tokens a second, while this page is open</p>
    </div>
  </article>
</template>

<style scoped>
.pips {
  display: flex;
  gap: 3px;
}
.pips span {
  flex: 1;
  height: 8px;
  border-radius: 2px;
  background: var(--line);
}
.pips .busy {
  background: var(--accent-fill);
}
dl {
  display: grid;
  grid-template-columns: repeat(4, auto);
  gap: 8px;
}
dt {
  color: var(--muted);
  font-size: 12px;
}
dd {
  font-weight: 600;
  font-variant-numeric: tabular-nums;
}
.trend {
  margin-top: auto;
}
.trend svg {
  width: 100%;
  height: 44px;
}
polygon {
  fill: var(--accent-soft);
}
polyline {
  fill: none;
  stroke: var(--accent);
  stroke-width: 1.5;
  vector-effect: non-scaling-stroke;
}
</style>
