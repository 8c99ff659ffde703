<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
  <object type="Machine" gp_index="1" os_index="0" cpuset="0xff" complete_cpuset="0xff" nodeset="0x3" complete_nodeset="0x3" allowed_cpuset="0xff" allowed_nodeset="0x3">
    <object type="Package" gp_index="2" os_index="0" cpuset="0x55" complete_cpuset="0x55" nodeset="0x1" complete_nodeset="0x1">
      <object type="NUMANode" gp_index="3" os_index="0" cpuset="0x55" complete_cpuset="0x55" nodeset="0x1" complete_nodeset="0x1" local_memory="68719476736"/>
      <object type="Core" gp_index="4" os_index="0" cpuset="0x11" complete_cpuset="0x11" nodeset="0x1" complete_nodeset="0x1">
        <object type="PU" gp_index="5" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1"/>
        <object type="PU" gp_index="6" os_index="4" cpuset="0x10" complete_cpuset="0x10" nodeset="0x1" complete_nodeset="0x1"/>
      </object>
      <object type="Core" gp_index="7" os_index="1" cpuset="0x44" complete_cpuset="0x44" nodeset="0x1" complete_nodeset="0x1">
        <object type="PU" gp_index="8" os_index="2" cpuset="0x4" complete_cpuset="0x4" nodeset="0x1" complete_nodeset="0x1"/>
        <object type="PU" gp_index="9" os_index="6" cpuset="0x40" complete_cpuset="0x40" nodeset="0x1" complete_nodeset="0x1"/>
      </object>
      <object type="Bridge" gp_index="10" bridge_type="0-1" depth="0" bridge_pci="0000:[10-14]">
        <object type="Bridge" gp_index="11" bridge_type="1-1" depth="1" bridge_pci="0000:[11-14]" pci_busid="0000:10:00.0" pci_type="0604 [0000:0000] [0000:0000] 00" pci_link_speed="15.753846">
          <object type="Bridge" gp_index="12" bridge_type="1-1" depth="2" bridge_pci="0000:[12-14]" pci_busid="0000:11:00.0" pci_type="0604 [0000:0000] [0000:0000] 00" pci_link_speed="15.753846">
            <object type="Bridge" gp_index="13" bridge_type="1-1" depth="3" bridge_pci="0000:[13-13]" pci_busid="0000:12:00.0" pci_type="0604 [0000:0000] [0000:0000] 00" pci_link_speed="31.507692">
              <object type="PCIDev" gp_index="14" pci_busid="0000:13:00.0" pci_type="0302 [10de:0000] [0000:0000] 00" pci_link_speed="31.507692">
                <object type="OSDev" gp_index="15" name="nvml0" osdev_type="1"/>
              </object>
            </object>
            <object type="Bridge" gp_index="16" bridge_type="1-1" depth="3" bridge_pci="0000:[14-14]" pci_busid="0000:12:01.0" pci_type="0604 [0000:0000] [0000:0000] 00" pci_link_speed="31.507692">
              <object type="PCIDev" gp_index="17" pci_busid="0000:14:00.0" pci_type="0302 [10de:0000] [0000:0000] 00" pci_link_speed="31.507692">
                <object type="OSDev" gp_index="18" name="nvml1" osdev_type="1"/>
              </object>
            </object>
          </object>
        </object>
      </object>
      <object type="Bridge" gp_index="19" bridge_type="0-1" depth="0" bridge_pci="0000:[30-34]">
        <object type="Bridge" gp_index="20" bridge_type="1-1" depth="1" bridge_pci="0000:[31-34]" pci_busid="0000:30:00.0" pci_type="0604 [0000:0000] [0000:0000] 00" pci_link_speed="15.753846">
          <object type="Bridge" gp_index="21" bridge_type="1-1" depth="2" bridge_pci="0000:[32-34]" pci_busid="0000:31:00.0" pci_type="0604 [0000:0000] [0000:0000] 00" pci_link_speed="15.753846">
            <object type="Bridge" gp_index="22" bridge_type="1-1" depth="3" bridge_pci="0000:[33-33]" pci_busid="0000:32:00.0" pci_type="0604 [0000:0000] [0000:0000] 00" pci_link_speed="31.507692">
              <object type="PCIDev" gp_index="23" pci_busid="0000:33:00.0" pci_type="0302 [10de:0000] [0000:0000] 00" pci_link_speed="31.507692">
                <object type="OSDev" gp_index="24" name="nvml2" osdev_type="1"/>
              </object>
            </object>
            <object type="Bridge" gp_index="25" bridge_type="1-1" depth="3" bridge_pci="0000:[34-34]" pci_busid="0000:32:01.0" pci_type="0604 [0000:0000] [0000:0000] 00" pci_link_speed="31.507692">
              <object type="PCIDev" gp_index="26" pci_busid="0000:34:00.0" pci_type="0302 [10de:0000] [0000:0000] 00" pci_link_speed="31.507692">
                <object type="OSDev" gp_index="27" name="nvml3" osdev_type="1"/>
              </object>
            </object>
          </object>
        </object>
      </object>
    </object>
    <object type="Package" gp_index="28" os_index="1" cpuset="0xaa" complete_cpuset="0xaa" nodeset="0x2" complete_nodeset="0x2">
      <object type="NUMANode" gp_index="29" os_index="1" cpuset="0xaa" complete_cpuset="0xaa" nodeset="0x2" complete_nodeset="0x2" local_memory="68719476736"/>
      <object type="Core" gp_index="30" os_index="0" cpuset="0x22" complete_cpuset="0x22" nodeset="0x2" complete_nodeset="0x2">
        <object type="PU" gp_index="31" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x2" complete_nodeset="0x2"/>
        <object type="PU" gp_index="32" os_index="5" cpuset="0x20" complete_cpuset="0x20" nodeset="0x2" complete_nodeset="0x2"/>
      </object>
      <object type="Core" gp_index="33" os_index="1" cpuset="0x88" complete_cpuset="0x88" nodeset="0x2" complete_nodeset="0x2">
        <object type="PU" gp_index="34" os_index="3" cpuset="0x8" complete_cpuset="0x8" nodeset="0x2" complete_nodeset="0x2"/>
        <object type="PU" gp_index="35" os_index="7" cpuset="0x80" complete_cpuset="0x80" nodeset="0x2" complete_nodeset="0x2"/>
      </object>
      <object type="Bridge" gp_index="36" bridge_type="0-1" depth="0" bridge_pci="0000:[50-54]">
        <object type="Bridge" gp_index="37" bridge_type="1-1" depth="1" bridge_pci="0000:[51-54]" pci_busid="0000:50:00.0" pci_type="0604 [0000:0000] [0000:0000] 00" pci_link_speed="15.753846">
          <object type="Bridge" gp_index="38" bridge_type="1-1" depth="2" bridge_pci="0000:[52-54]" pci_busid="0000:51:00.0" pci_type="0604 [0000:0000] [0000:0000] 00" pci_link_speed="15.753846">
            <object type="Bridge" gp_index="39" bridge_type="1-1" depth="3" bridge_pci="0000:[53-53]" pci_busid="0000:52:00.0" pci_type="0604 [0000:0000] [0000:0000] 00" pci_link_speed="31.507692">
              <object type="PCIDev" gp_index="40" pci_busid="0000:53:00.0" pci_type="0302 [10de:0000] [0000:0000] 00" pci_link_speed="31.507692">
                <object type="OSDev" gp_index="41" name="nvml4" osdev_type="1"/>
              </object>
            </object>
            <object type="Bridge" gp_index="42" bridge_type="1-1" depth="3" bridge_pci="0000:[54-54]" pci_busid="0000:52:01.0" pci_type="0604 [0000:0000] [0000:0000] 00" pci_link_speed="31.507692">
              <object type="PCIDev" gp_index="43" pci_busid="0000:54:00.0" pci_type="0302 [10de:0000] [0000:0000] 00" pci_link_speed="31.507692">
                <object type="OSDev" gp_index="44" name="nvml5" osdev_type="1"/>
              </object>
            </object>
          </object>
        </object>
      </object>
      <object type="Bridge" gp_index="45" bridge_type="0-1" depth="0" bridge_pci="0000:[70-74]">
        <object type="Bridge" gp_index="46" bridge_type="1-1" depth="1" bridge_pci="0000:[71-74]" pci_busid="0000:70:00.0" pci_type="0604 [0000:0000] [0000:0000] 00" pci_link_speed="15.753846">
          <object type="Bridge" gp_index="47" bridge_type="1-1" depth="2" bridge_pci="0000:[72-74]" pci_busid="0000:71:00.0" pci_type="0604 [0000:0000] [0000:0000] 00" pci_link_speed="15.753846">
            <object type="Bridge" gp_index="48" bridge_type="1-1" depth="3" bridge_pci="0000:[73-73]" pci_busid="0000:72:00.0" pci_type="0604 [0000:0000] [0000:0000] 00" pci_link_speed="31.507692">
              <object type="PCIDev" gp_index="49" pci_busid="0000:73:00.0" pci_type="0302 [10de:0000] [0000:0000] 00" pci_link_speed="31.507692">
                <object type="OSDev" gp_index="50" name="nvml6" osdev_type="1"/>
              </object>
            </object>
            <object type="Bridge" gp_index="51" bridge_type="1-1" depth="3" bridge_pci="0000:[74-74]" pci_busid="0000:72:01.0" pci_type="0604 [0000:0000] [0000:0000] 00" pci_link_speed="31.507692">
              <object type="PCIDev" gp_index="52" pci_busid="0000:74:00.0" pci_type="0302 [10de:0000] [0000:0000] 00" pci_link_speed="31.507692">
                <object type="OSDev" gp_index="53" name="nvml7" osdev_type="1"/>
              </object>
            </object>
          </object>
        </object>
      </object>
      <object type="Bridge" gp_index="54" bridge_type="0-1" depth="0" bridge_pci="0000:[90-90]">
        <object type="PCIDev" gp_index="55" subtype="NVSwitch" pci_busid="0000:90:00.0" pci_type="0680 [10de:0000] [0000:0000] 00" pci_link_speed="1.000000"/>
      </object>
    </object>
  </object>
  <distances2hetero nbobjs="9" kind="25" name="NVLinkBandwidth">
    <indexes length="82">OSDev:15 OSDev:18 OSDev:24 OSDev:27 OSDev:41 OSDev:44 OSDev:50 OSDev:53 PCIDev:55 </indexes>
    <u64values length="24">1000000 0 0 0 0 0 0 0 0 </u64values>
    <u64values length="24">0 1000000 0 0 0 0 0 0 0 </u64values>
    <u64values length="28">0 0 1000000 50000 0 0 0 0 0 </u64values>
    <u64values length="28">0 0 50000 1000000 0 0 0 0 0 </u64values>
    <u64values length="29">0 0 0 0 1000000 0 0 0 150000 </u64values>
    <u64values length="29">0 0 0 0 0 1000000 0 0 150000 </u64values>
    <u64values length="29">0 0 0 0 0 0 1000000 0 150000 </u64values>
    <u64values length="29">0 0 0 0 0 0 0 1000000 150000 </u64values>
    <u64values length="44">0 0 0 0 150000 150000 150000 150000 1000000 </u64values>
  </distances2hetero>
</topology>
