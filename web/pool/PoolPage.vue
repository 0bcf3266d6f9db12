<script setup lang="ts">
import { computed, reactive, watch } from 'vue'
import { count } from '../../server/protocol/format.ts'
import type { BackendView } from '../../server/protocol/pool.ts'
import type { FleetView } from '../../server/protocol/processes.ts'
import { api } from '../api/http.ts'
import { now } from '../api/overview.ts'
import { usePolled } from '../api/use-request.ts'
import SetupChecks from '../home/SetupChecks.vue'
import { useTitle } from '../shell/use-title.ts'
import EmptyState from '../ui/EmptyState.vue'
import LoadState from '../ui/LoadState.vue'
import StatTiles from '../ui/StatTiles.vue'
import BackendCard from './BackendCard.vue'
import ProcessList from './ProcessList.vue'

const MAX_READINGS = 60

const { data: pool, error, reload } = usePolled(() => api<FleetView>('GET /api/pool'), now)
const keyOf = ({ worker, name }: BackendView): string => `${worker} ${name}`
/** Tokens a second at each reading since the page opened. */
const rates = reactive(new Map<string, number[]>())
watch(pool, (read) => {
  for (const backend of read!.backends)
    rates.set(keyOf(backend), [...(rates.get(keyOf(backend)) ?? []), backend.tokensPerSecond].slice(-MAX_READINGS))
})
const tiles = computed(() => {
  const { backends, queue } = pool.value!
  const up = backends.filter(({ health }) => health === 'up')
  const sum = (key: 'busy' | 'slots' | 'tokensPerSecond'): number => up.reduce((all, backend) => all + backend[key], 0)
  return [
    { label: 'Backends up', value: String(up.length), note: `of ${backends.length}` },
    { label: 'Slots busy', value: String(sum('busy')), note: `of ${sum('slots')}` },
    { label: 'In the queue', value: String(queue.waiting), note: `of ${queue.limit} at most` },
    { label: 'Tokens a second', value: sum('tokensPerSecond').toFixed(1), note: 'last minute' },
  ]
})
useTitle(() => 'Pool')
</script>

<template>
  <div v-if="pool" class="page broad">
    <div>
      <h1>Pool</h1>
      <p class="muted">The model servers that everyone's runs share, live.</p>
    </div>
    <p v-if="error" class="callout warn" role="status">These figures are out of date. {{ error }}</p>
    <SetupChecks />
    <StatTiles :tiles />
    <EmptyState
      v-if="pool.backends.length === 0"
      class="card"
      icon="chip"
      title="No backend"
      text="A model server appears here once it has started."
    />
    <div v-else class="backends">
      <BackendCard
        v-for="backend in pool.backends"
        :key="keyOf(backend)"
        :backend
        :names-worker="pool.processes.length > 1"
        :rates="rates.get(keyOf(backend)) ?? []"
      />
    </div>
    <ProcessList v-if="pool.processes.length > 1" :processes="pool.processes" />
    <p v-if="pool.embedding" class="muted small">
      Embeddings come from <code>{{ pool.embedding.model }}</code>, with
      {{ count(pool.embedding.waitingTexts, 'text') }} waiting.
    </p>
  </div>
  <LoadState v-else :error @retry="reload" />
</template>

<style scoped>
.backends {
  display: grid;
  grid-template-columns: repeat(auto-fit, minmax(min(400px, 100%), 1fr));
  gap: 12px;
}
</style>
