module attributes {
  gpu.container_module,
  spirv.target_env = #spirv.target_env<#spirv.vce<v1.0, [Kernel, Addresses, Int64], []>, #spirv.resource_limits<>>
} {
  gpu.module @kernels {
    gpu.func @saxpy(%y: memref<8xf32, #spirv.storage_class<CrossWorkgroup>>,
                    %x: memref<8xf32, #spirv.storage_class<CrossWorkgroup>>, %a: f32) kernel
        attributes {spirv.entry_point_abi = #spirv.entry_point_abi<>} {
      %i = gpu.global_id x
      %xi = memref.load %x[%i] : memref<8xf32, #spirv.storage_class<CrossWorkgroup>>
      %yi = memref.load %y[%i] : memref<8xf32, #spirv.storage_class<CrossWorkgroup>>
      %product = arith.mulf %a, %xi : f32
      %sum = arith.addf %product, %yi : f32
      memref.store %sum, %y[%i] : memref<8xf32, #spirv.storage_class<CrossWorkgroup>>
      gpu.return
    }
  }
}
