// The size of this driver's subgroups.
#pragma OPENCL EXTENSION cl_khr_subgroups : enable

__attribute__((reqd_work_group_size(128, 1, 1))) kernel void probe(global float *size) {
    if (get_local_id(0) == 0) size[0] = get_max_sub_group_size();
}
